#!/usr/bin/env bash
# One campaign as a Slurm job array, with a shard for each task. The arguments are those of `irfuzz fuzz`, and every
# node must see the output directory:
#
#   sbatch --array=0-15 --cpus-per-task=8 --time=9:00:00 irfuzz.sbatch -t all --vary --time 8h -o /shared/campaign
#
#SBATCH --job-name=irfuzz
#SBATCH --array=0-1
#SBATCH --mem-per-cpu=2G
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@60
set -euo pipefail

step=${SLURM_ARRAY_TASK_STEP:-1}
index=$(((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN) / step))
# With exec, Slurm's signal reaches irfuzz, which saves its figures and ends.
exec "${IRFUZZ:-irfuzz}" fuzz --shard "$index/$SLURM_ARRAY_TASK_COUNT" --jobs "${SLURM_CPUS_PER_TASK:-1}" "$@"
