# An example for .github/workflows. It resumes the last night's corpus, and fails on a regression against the LLVM of
# the last night that passed. Set the variable IRFUZZ_REPOSITORY to the address of irfuzz's repository, and replace
# Debian's LLVM with your build.
name: Fuzz the backend
on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: irfuzz
jobs:
  fuzz:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v4
      - name: Install LLVM and irfuzz
        env:
          IRFUZZ_REPOSITORY: ${{ vars.IRFUZZ_REPOSITORY }}
        run: |
          apt-get update && apt-get install --yes --no-install-recommends llvm-22-dev qemu-user
          cargo install --locked --git "$IRFUZZ_REPOSITORY" irfuzz
      - uses: actions/cache/restore@v4
        with:
          path: |
            irfuzz-out
            baseline
          key: irfuzz-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: irfuzz-
      - name: Fuzz
        run: |
          keep() { rm -rf baseline && mkdir baseline && cp --dereference /usr/lib/llvm-22/lib/*.a baseline; }
          [ -d baseline ] || keep
          irfuzz fuzz -t riscv64::+v riscv32 --llvm 22 --baseline ./baseline --vary -j "$(nproc)" --time 4h --fail-on-new
          keep
      - name: Minimise the corpus, and write the report
        if: ${{ !cancelled() }}
        run: irfuzz report -o report.html && irfuzz minimise --llvm 22
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: |
            irfuzz-out
            baseline
          key: irfuzz-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: findings
          path: |
            report.html
            irfuzz-out/findings
