; Makes a call while more values are live than any target has callee-saved registers. So each of those registers holds
; one, and the others lie in this function's frame.

@irfuzz.held = internal global [84 x i32] zeroinitializer, align 8

; Gives 1 if the call has changed one of the values, and else 0.
define internal i32 @irfuzz.guard(ptr %function, ptr %argument) noinline nounwind {
entry:
  br label %fill
fill:
  %filled = phi i32 [ 0, %entry ], [ %next, %fill ]
  %to = getelementptr i32, ptr @irfuzz.held, i32 %filled
  ; Any two of these words make an ordinary double, which no move alters.
  %word = or i32 %filled, 1096440320
  store volatile i32 %word, ptr %to
  %next = add i32 %filled, 1
  %is_full = icmp eq i32 %next, 84
  br i1 %is_full, label %call, label %fill
call:
  %held = load volatile { [18 x double], [24 x ptr] }, ptr @irfuzz.held
  call void %function(ptr %argument)
  store volatile { [18 x double], [24 x ptr] } %held, ptr @irfuzz.held
  br label %compare
compare:
  %compared = phi i32 [ 0, %call ], [ %following, %same ]
  %from = getelementptr i32, ptr @irfuzz.held, i32 %compared
  %found = load volatile i32, ptr %from
  %expected = or i32 %compared, 1096440320
  %is_same = icmp eq i32 %found, %expected
  br i1 %is_same, label %same, label %changed
same:
  %following = add i32 %compared, 1
  %is_over = icmp eq i32 %following, 84
  br i1 %is_over, label %kept, label %compare
kept:
  ret i32 0
changed:
  ret i32 1
}
