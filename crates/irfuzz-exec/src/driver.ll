; The server that each program is linked with. `process.rs` is the other end of its standard input.
; `guard.ll` and `script.ll` are part of it.

; Holds the frame of a harness, and a script.
@irfuzz.scratch = global [8388608 x i8] zeroinitializer, align 4096
; What has happened, and from byte 16 on the values that go with that.
@irfuzz.mailbox = global [64 x i8] zeroinitializer, align 16
; What to do, an address, and a length or an argument.
@irfuzz.command = internal global [3 x i64] zeroinitializer, align 8
; The platform's numbers for these system calls are filled in.
@irfuzz.read = global i32 0
@irfuzz.write = global i32 0
@irfuzz.sigaction = global i32 0
; What to do on a signal, with the flags `SA_SIGINFO` and `SA_RESTORER`. MIPS has a layout of its own.
@irfuzz.action = internal global { ptr, ptr, [2 x i64] } { ptr @irfuzz.illegal, ptr inttoptr (i32 67108868 to ptr), [2 x i64] zeroinitializer }
@irfuzz.mips_action = internal global { i32, ptr, [2 x i64] } { i32 8, ptr @irfuzz.illegal, [2 x i64] zeroinitializer }

declare ptr @irfuzz_system(ptr, ptr, ptr, ptr, ptr)
declare void @irfuzz.map_arena()

define internal void @irfuzz.transfer(ptr %system_call, ptr %start, i32 %length) noinline nounwind {
entry:
  %code = load volatile i32, ptr %system_call
  %number = inttoptr i32 %code to ptr
  br label %loop
loop:
  %done = phi i32 [ 0, %entry ], [ %sum, %more ]
  %left = sub i32 %length, %done
  %is_over = icmp eq i32 %left, 0
  br i1 %is_over, label %exit, label %more
more:
  %at = getelementptr i8, ptr %start, i32 %done
  %size = inttoptr i32 %left to ptr
  %result = call ptr @irfuzz_system(ptr null, ptr %at, ptr %size, ptr null, ptr %number)
  %count = ptrtoint ptr %result to i32
  %sum = add i32 %done, %count
  br label %loop
exit:
  ret void
}

; Has irfuzz do the work of a library routine.
define void @irfuzz.ask(i32 signext %routine) noinline nounwind {
  store volatile i32 %routine, ptr @irfuzz.mailbox
  call void @irfuzz.transfer(ptr @irfuzz.write, ptr @irfuzz.mailbox, i32 64)
  call void @irfuzz.transfer(ptr @irfuzz.read, ptr @irfuzz.mailbox, i32 64)
  ret void
}

; Tells irfuzz the address of an illegal instruction.
define internal void @irfuzz.illegal(i32 %signal, ptr %information) nounwind {
  %place = getelementptr { [3 x i32], ptr }, ptr %information, i32 0, i32 1
  %address = load ptr, ptr %place
  %wide = ptrtoint ptr %address to i64
  store volatile i64 %wide, ptr getelementptr (i8, ptr @irfuzz.mailbox, i32 16)
  call void @irfuzz.ask(i32 signext -1)
  ret void
}

; A call of this shows that the driver itself was compiled rightly.
define void @irfuzz.idle(ptr %unused) noinline nounwind {
  ret void
}

define i32 @irfuzz_main() nounwind {
entry:
  ; Each system refuses one of these, for the size of its set of signals. The first argument is SIGILL.
  %code = load volatile i32, ptr @irfuzz.sigaction
  %number = inttoptr i32 %code to ptr
  call ptr @irfuzz_system(ptr inttoptr (i32 4 to ptr), ptr @irfuzz.action, ptr null, ptr inttoptr (i32 8 to ptr), ptr %number)
  call ptr @irfuzz_system(ptr inttoptr (i32 4 to ptr), ptr @irfuzz.mips_action, ptr null, ptr inttoptr (i32 16 to ptr), ptr %number)
  call void @irfuzz.map_arena()
  call void @irfuzz.serve(i32 signext 0)
  ret i32 0
}

; Reports an event, and then takes orders for ever.
define void @irfuzz.serve(i32 signext %first_event) noinline nounwind {
entry:
  br label %report
report:
  %event = phi i32 [ %first_event, %entry ], [ 0, %call ], [ 0, %guard ]
  store volatile i32 %event, ptr @irfuzz.mailbox
  call void @irfuzz.transfer(ptr @irfuzz.write, ptr @irfuzz.mailbox, i32 64)
  br label %serve
serve:
  call void @irfuzz.transfer(ptr @irfuzz.read, ptr @irfuzz.command, i32 24)
  %kind = load volatile i32, ptr @irfuzz.command
  %first = load volatile i64, ptr getelementptr (i8, ptr @irfuzz.command, i32 8)
  %second = load volatile i64, ptr getelementptr (i8, ptr @irfuzz.command, i32 16)
  %address = inttoptr i64 %first to ptr
  %length = trunc i64 %second to i32
  %argument = inttoptr i64 %second to ptr
  ; A `select` could become an instruction that the emulator lacks.
  switch i32 %kind, label %guard [ i32 0, label %poke  i32 1, label %peek  i32 2, label %call ]
poke:
  call void @irfuzz.transfer(ptr @irfuzz.read, ptr %address, i32 %length)
  br label %serve
peek:
  call void @irfuzz.transfer(ptr @irfuzz.write, ptr %address, i32 %length)
  br label %serve
call:
  %status = call i32 %address(ptr %argument)
  store volatile i32 %status, ptr getelementptr (i8, ptr @irfuzz.mailbox, i32 16)
  br label %report
guard:
  %changed = call i32 @irfuzz.guard(ptr %address, ptr %argument)
  store volatile i32 %changed, ptr getelementptr (i8, ptr @irfuzz.mailbox, i32 16)
  br label %report
}

; A length is taken as a pointer, which is as wide on every platform.
define weak ptr @memmove(ptr %to, ptr %from, ptr %size) noinline nounwind {
entry:
  %length = ptrtoint ptr %size to i32
  %goes_up = icmp ult ptr %to, %from
  br label %loop
loop:
  %done = phi i32 [ 0, %entry ], [ %next, %more ]
  %is_over = icmp eq i32 %done, %length
  br i1 %is_over, label %exit, label %more
more:
  %next = add i32 %done, 1
  %from_end = sub i32 %length, %next
  %offset = select i1 %goes_up, i32 %done, i32 %from_end
  %source = getelementptr i8, ptr %from, i32 %offset
  %destination = getelementptr i8, ptr %to, i32 %offset
  %byte = load volatile i8, ptr %source
  store volatile i8 %byte, ptr %destination
  br label %loop
exit:
  ret ptr %to
}

define weak ptr @memset(ptr %to, i32 %value, ptr %size) noinline nounwind {
entry:
  %length = ptrtoint ptr %size to i32
  %byte = trunc i32 %value to i8
  br label %loop
loop:
  %done = phi i32 [ 0, %entry ], [ %next, %more ]
  %is_over = icmp eq i32 %done, %length
  br i1 %is_over, label %exit, label %more
more:
  %next = add i32 %done, 1
  %destination = getelementptr i8, ptr %to, i32 %done
  store volatile i8 %byte, ptr %destination
  br label %loop
exit:
  ret ptr %to
}

define weak void @__aeabi_memset(ptr %to, ptr %size, i32 %value) nounwind {
  call ptr @memset(ptr %to, i32 %value, ptr %size)
  ret void
}

define weak void @__aeabi_memclr(ptr %to, ptr %size) nounwind {
  call ptr @memset(ptr %to, i32 0, ptr %size)
  ret void
}

define weak void @__sync_synchronize() nounwind {
  ret void
}

define weak void @__atomic_load(ptr %size, ptr %object, ptr %result) nounwind {
  call ptr @memmove(ptr %result, ptr %object, ptr %size)
  ret void
}

define weak void @__atomic_store(ptr %size, ptr %object, ptr %value) nounwind {
  call ptr @memmove(ptr %object, ptr %value, ptr %size)
  ret void
}

define weak void @__atomic_exchange(ptr %size, ptr %object, ptr %value, ptr %result) nounwind {
  call ptr @memmove(ptr %result, ptr %object, ptr %size)
  call ptr @memmove(ptr %object, ptr %value, ptr %size)
  ret void
}

define weak zeroext i1 @__atomic_compare_exchange(ptr %size, ptr %object, ptr %expected, ptr %desired) nounwind {
entry:
  %length = ptrtoint ptr %size to i32
  br label %loop
loop:
  %done = phi i32 [ 0, %entry ], [ %next, %more ]
  %is_over = icmp eq i32 %done, %length
  br i1 %is_over, label %equal, label %more
more:
  %next = add i32 %done, 1
  %in_object = getelementptr i8, ptr %object, i32 %done
  %in_expected = getelementptr i8, ptr %expected, i32 %done
  %found = load volatile i8, ptr %in_object
  %wanted = load volatile i8, ptr %in_expected
  %is_same = icmp eq i8 %found, %wanted
  br i1 %is_same, label %loop, label %unequal
equal:
  call ptr @memmove(ptr %object, ptr %desired, ptr %size)
  ret i1 true
unequal:
  call ptr @memmove(ptr %expected, ptr %object, ptr %size)
  ret i1 false
}

@memcpy = weak alias ptr (ptr, ptr, ptr), ptr @memmove
@__aeabi_memcpy = weak alias ptr (ptr, ptr, ptr), ptr @memmove
@__aeabi_memcpy4 = weak alias ptr (ptr, ptr, ptr), ptr @memmove
@__aeabi_memcpy8 = weak alias ptr (ptr, ptr, ptr), ptr @memmove
@__aeabi_memmove = weak alias ptr (ptr, ptr, ptr), ptr @memmove
@__aeabi_memmove4 = weak alias ptr (ptr, ptr, ptr), ptr @memmove
@__aeabi_memmove8 = weak alias ptr (ptr, ptr, ptr), ptr @memmove
@__aeabi_memset4 = weak alias void (ptr, ptr, i32), ptr @__aeabi_memset
@__aeabi_memset8 = weak alias void (ptr, ptr, i32), ptr @__aeabi_memset
@__aeabi_memclr4 = weak alias void (ptr, ptr), ptr @__aeabi_memclr
@__aeabi_memclr8 = weak alias void (ptr, ptr), ptr @__aeabi_memclr
