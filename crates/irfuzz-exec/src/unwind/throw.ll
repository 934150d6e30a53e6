; Throws an exception. irfuzz does the unwinding: it reads the registers and the stack, and has `irfuzz_restore` called.

; Sixteen bytes for each register, by its number in DWARF.
@irfuzz.registers = global [2048 x i8] zeroinitializer, align 16

declare void @irfuzz_save(ptr)
declare void @irfuzz.serve(i32 signext)

define void @irfuzz.throw(i32 %condition) noinline {
entry:
  %bits = and i32 %condition, 3
  %throws = icmp eq i32 %bits, 3
  br i1 %throws, label %throw, label %exit
throw:
  call void @_Unwind_Resume()
  br label %exit
exit:
  ret void
}

define weak void @_Unwind_Resume() noinline {
  call void @irfuzz_save(ptr @irfuzz.registers)
  call void @irfuzz.serve(i32 signext -2)
  ret void
}
