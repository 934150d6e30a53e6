# One campaign as an Indexed Job, with a shard for each pod. A pod that is replaced resumes its shard.
# `completions`, `parallelism` and the count in --shard must be the same.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: irfuzz
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: irfuzz
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # Two pods must never have one shard at once.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # An evicted pod saves its figures, and fails because of --fail-if-interrupted. It is replaced, and not counted.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
      # A wrong call or a broken set-up would only fail again.
      - action: FailJob
        onExitCodes:
          operator: In
          values: [2]
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
      containers:
        - name: irfuzz
          image: irfuzz # Where you pushed what the Dockerfile builds.
          args:
            [fuzz, --target=all, --vary, --jobs=4, --time=8h, --shard=$(INDEX)/4, --output=/campaign, --fail-if-interrupted]
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          resources:
            requests: { cpu: "4", memory: 4Gi }
            limits: { memory: 10Gi }
          volumeMounts:
            - { name: campaign, mountPath: /campaign }
      volumes:
        - name: campaign
          persistentVolumeClaim:
            claimName: irfuzz
