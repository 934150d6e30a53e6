# An example for .github/workflows in a repository of LLVM. It builds the backend before and after a pull request, and
# fails if five minutes of fuzzing find a regression. Set the variable IRFUZZ_REPOSITORY to the address of irfuzz's
# repository, and change the backend and the target.
name: Fuzz the change
on:
  pull_request:
    paths: ["llvm/lib/Target/RISCV/**", "llvm/lib/CodeGen/**"]
permissions:
  contents: read
jobs:
  fuzz:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - name: Install the tools and irfuzz
        env:
          IRFUZZ_REPOSITORY: ${{ vars.IRFUZZ_REPOSITORY }}
        run: |
          apt-get update && apt-get install --yes --no-install-recommends cmake ninja-build qemu-user
          cargo install --locked --git "$IRFUZZ_REPOSITORY" irfuzz
      - name: Build before and after, in one directory
        run: |
          git config --global --add safe.directory "$PWD"
          git checkout --quiet HEAD~1
          cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLVM_ENABLE_ASSERTIONS=ON \
              -DLLVM_TARGETS_TO_BUILD=RISCV -DLLVM_BUILD_LLVM_DYLIB=ON -DLLVM_APPEND_VC_REV=OFF
          ninja -C build LLVM
          cp --dereference build/lib/libLLVM.so before.so
          git checkout --quiet "$GITHUB_SHA"
          ninja -C build LLVM
      - name: Fuzz, with the tests of the pull request as seeds
        run: |
          mkdir seeds
          git diff -z --name-only --diff-filter=d HEAD~1 -- '*.ll' | xargs -0 --no-run-if-empty cp --parents -t seeds
          echo 'define void @empty() { ret void }' > seeds/empty.ll
          irfuzz fuzz -t riscv64::+v --llvm build/lib/libLLVM.so --baseline ./before.so -i seeds \
              -j "$(nproc)" --time 5m --fail-on-new
      - uses: actions/upload-artifact@v4
        if: ${{ failure() }}
        with:
          name: findings
          path: irfuzz-out/findings
