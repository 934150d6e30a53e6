; Makes a selector read its matcher table. Two widths, because some GlobalISel backends take only one.
define i64 @wide(i64 %a, i64 %b) {
  %sum = add i64 %a, %b
  %bits = xor i64 %sum, %b
  ret i64 %bits
}

define i32 @narrow(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  %bits = xor i32 %sum, %b
  ret i32 %bits
}
