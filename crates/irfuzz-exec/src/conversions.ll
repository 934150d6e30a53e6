; These call library routines, on targets that have no instructions for them. Two are of `half`, and one of `bfloat`.
; Their numbers come from the stack, since a code model may be unable to address anything else.

define i16 @narrow_half() nounwind {
  %slot = alloca i64, align 8
  store volatile i64 4609434218613702656, ptr %slot, align 8 ; 1.5
  %wide = load volatile double, ptr %slot, align 8
  %narrow = fptrunc double %wide to half
  %bits = bitcast half %narrow to i16
  ret i16 %bits
}

define float @widen_half() nounwind {
  %slot = alloca i16, align 2
  store volatile i16 16640, ptr %slot, align 2 ; 2.5
  %narrow = load volatile half, ptr %slot, align 2
  %wide = fpext half %narrow to float
  ret float %wide
}

define i16 @narrow_bfloat() nounwind {
  %slot = alloca i32, align 4
  store volatile i32 1080033280, ptr %slot, align 4 ; 3.5
  %wide = load volatile float, ptr %slot, align 4
  %narrow = fptrunc float %wide to bfloat
  %bits = bitcast bfloat %narrow to i16
  ret i16 %bits
}
