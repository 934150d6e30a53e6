# An example for .github/workflows. It resumes the last night's corpus, and fails on a bug that known.txt does not list.
# Set the variable IRFUZZ_REPOSITORY to the address of irfuzz's repository, and replace Debian's LLVM with your build.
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
          apt-get update && apt-get install --yes --no-install-recommends llvm-22-dev
          cargo install --locked --git "$IRFUZZ_REPOSITORY" irfuzz
      - uses: actions/cache/restore@v4
        with:
          path: irfuzz-out
          key: irfuzz-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: irfuzz-
      - name: Fuzz
        run: |
          touch known.txt
          irfuzz fuzz -t riscv64::+v riscv32 --llvm 22 --vary -j "$(nproc)" --time 4h --known known.txt --fail-on-new
      - name: Minimise the corpus, and write the report
        if: ${{ !cancelled() }}
        run: irfuzz report -o report.html && irfuzz minimise --llvm 22
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: irfuzz-out
          key: irfuzz-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: findings
          path: |
            report.html
            irfuzz-out/findings
