; What ordinary code reaches is less likely to be at fault.
define i32 @integers(i32 %a, i32 %b, i64 %c, ptr %p) {
  %byte = load i8, ptr %p
  %wide = zext i8 %byte to i32
  %sum = add i32 %a, %wide
  %product = mul i32 %sum, %b
  %shifted = shl i32 %product, 3
  %masked = and i32 %shifted, %b
  %long = sext i32 %masked to i64
  %difference = sub i64 %c, %long
  %next = getelementptr i64, ptr %p, i32 2
  store i64 %difference, ptr %next
  %less = icmp slt i32 %a, %b
  %chosen = select i1 %less, i32 %sum, i32 7
  ret i32 %chosen
}

define float @loop(float %a, i32 %count, ptr %p) {
entry:
  br label %body
body:
  %index = phi i32 [ 0, %entry ], [ %next, %body ]
  %total = phi float [ %a, %entry ], [ %sum, %body ]
  %address = getelementptr float, ptr %p, i32 %index
  %value = load float, ptr %address
  %sum = fadd float %total, %value
  %next = add i32 %index, 1
  %done = icmp eq i32 %next, %count
  br i1 %done, label %exit, label %body
exit:
  ret float %sum
}

define void @vectors(ptr %p, ptr %q) {
  %a = load <4 x i32>, ptr %p
  %b = load <4 x i32>, ptr %q
  %sum = add <4 x i32> %a, %b
  store <4 x i32> %sum, ptr %p
  ret void
}

define i32 @calls(i32 %a) {
  %result = call i32 @other(i32 %a)
  %mixed = xor i32 %result, %a
  ret i32 %mixed
}

define i32 @intrinsics(i32 %a, i32 %b, float %c, ptr %p) {
  %larger = call i32 @llvm.smax.i32(i32 %a, i32 %b)
  %magnitude = call float @llvm.fabs.f32(float %c)
  store float %magnitude, ptr %p
  ret i32 %larger
}

declare i32 @other(i32)
declare i32 @llvm.smax.i32(i32, i32)
declare float @llvm.fabs.f32(float)
