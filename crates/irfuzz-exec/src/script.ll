; Carries out a script of `script.rs`. Each step has a kind, two addresses and a length.

; Gives 1 if a guarded call has changed what it must keep, and else 0.
define i32 @irfuzz.script(ptr %first) noinline nounwind {
entry:
  br label %loop
loop:
  %step = phi ptr [ %first, %entry ], [ %next, %copy ], [ %next, %call ], [ %next, %guard ]
  %next = getelementptr i8, ptr %step, i32 32
  %kind = load volatile i32, ptr %step
  %at_to = getelementptr i8, ptr %step, i32 8
  %at_from = getelementptr i8, ptr %step, i32 16
  %at_length = getelementptr i8, ptr %step, i32 24
  %wide_to = load volatile i64, ptr %at_to
  %wide_from = load volatile i64, ptr %at_from
  %wide_length = load volatile i64, ptr %at_length
  %to = inttoptr i64 %wide_to to ptr
  %from = inttoptr i64 %wide_from to ptr
  %length = inttoptr i64 %wide_length to ptr
  switch i32 %kind, label %guard [ i32 0, label %end  i32 1, label %copy  i32 2, label %call ]
copy:
  call ptr @memmove(ptr %to, ptr %from, ptr %length)
  br label %loop
call:
  call void %to(ptr %from)
  br label %loop
guard:
  %changed = call i32 @irfuzz.guard(ptr %to, ptr %from)
  %is_kept = icmp eq i32 %changed, 0
  br i1 %is_kept, label %loop, label %clobbered
clobbered:
  ret i32 1
end:
  ret i32 0
}
