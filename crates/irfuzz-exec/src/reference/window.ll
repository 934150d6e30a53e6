; What a program of wrappers has besides.

; One page with nothing mapped around it. An intrinsic that accesses any other memory faults.
module asm ".section .window,\22aw\22,%nobits; .zero 4096"

; Leaves what it is pointed to in each vector register.
define void @irfuzz.scrub(ptr %junk) nounwind {
  %all = load volatile [32 x <4 x i32>], ptr %junk, align 16
  store volatile [32 x <4 x i32>] %all, ptr %junk, align 16
  ret void
}
