; Its assembly shows whether the target computes on the x87 or has function descriptors.
define void @probe(ptr %at) nounwind {
  %number = load double, ptr %at
  %twice = fadd double %number, %number
  store double %twice, ptr %at
  ret void
}

; Its code is the target's trap instruction.
define void @trap() nounwind {
  call void @llvm.trap()
  unreachable
}

declare void @llvm.trap()
