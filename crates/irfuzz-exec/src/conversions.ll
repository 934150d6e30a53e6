; These call library routines, on targets that have no instructions for them. Two are of `half`, and one of `bfloat`.
@double = global double 1.5
@half = global half 0xH4100
@float = global float 3.5

define i16 @narrow_half() nounwind {
  %wide = load volatile double, ptr @double
  %narrow = fptrunc double %wide to half
  %bits = bitcast half %narrow to i16
  ret i16 %bits
}

define float @widen_half() nounwind {
  %narrow = load volatile half, ptr @half
  %wide = fpext half %narrow to float
  ret float %wide
}

define i16 @narrow_bfloat() nounwind {
  %wide = load volatile float, ptr @float
  %narrow = fptrunc float %wide to bfloat
  %bits = bitcast bfloat %narrow to i16
  ret i16 %bits
}
