target datalayout = "e-A5-G1"
target triple = "amdgcn"

%pair = type <{ i32, [2 x float] }>
@alias = alias i32, ptr addrspace(1) @table

@table = internal addrspace(1) constant %pair <{ i32 -1, [2 x float] [float 0.5, float 0x7FF4000000000000] }>, align 4
@outside = external thread_local global i256

declare fastcc zeroext i8 @callee(ptr byval(%pair), ...) nounwind "key"="value"

define i32 @all(<vscale x 2 x i64> %a0, ptr %a1, i1 %a2) personality ptr @callee {
b0:
  %v0 = alloca %pair, i32 2, align 16, addrspace(5)
  %v1 = add nuw nsw <vscale x 2 x i64> %a0, shufflevector (<vscale x 2 x i64> insertelement (<vscale x 2 x i64> poison, i64 3, i64 0), <vscale x 2 x i64> poison, <vscale x 2 x i32> zeroinitializer)
  %v2 = load atomic volatile i32, ptr %a1 syncscope("agent") acquire, align 4, !range !0
  %v3 = cmpxchg weak ptr %a1, i32 %v2, i32 0 seq_cst monotonic, align 4
  %v4 = extractvalue { i32, i1 } %v3, 1
  %v5 = fcmp fast olt fp128 0xL00000000000000013FFF000000000000, undef
  %v6 = invoke fastcc zeroext i8 (ptr, ...) @callee(ptr byval(%pair) %a1, i64 ptrtoint (ptr @outside to i64)) [ "tag"(i1 %v5) ] to label %b1 unwind label %b2
b1:
  %v7 = phi i32 [ %v2, %b0 ], [ %v8, %b1 ], [ %v8, %b1 ]
  %v8 = select i1 %a2, i32 %v7, i32 7
  switch i32 %v8, label %b3 [
    i32 1, label %b1
    i32 2, label %b1
  ]
b2:
  %v9 = landingpad { ptr, i32 } cleanup catch ptr null
  resume { ptr, i32 } %v9
b3:
  ret i32 %v8
}

!0 = !{i32 0, i32 9}
