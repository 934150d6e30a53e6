; What every backend must be able to compile.
define void @empty() {
  ret void
}
