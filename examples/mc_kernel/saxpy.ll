; saxpy.ptx is what `llc -O2 -mcpu=sm_80 -asm-verbose=false` prints for this file.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @saxpy(i32 %n, float %a, ptr addrspace(1) %x, ptr addrspace(1) %y) {
entry:
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %inside = icmp ult i32 %i, %n
  br i1 %inside, label %body, label %exit

body:
  %index = zext i32 %i to i64
  %from = getelementptr float, ptr addrspace(1) %x, i64 %index
  %to = getelementptr float, ptr addrspace(1) %y, i64 %index
  %xi = load float, ptr addrspace(1) %from
  %yi = load float, ptr addrspace(1) %to
  %sum = call float @llvm.fma.f32(float %a, float %xi, float %yi)
  store float %sum, ptr addrspace(1) %to
  br label %exit

exit:
  ret void
}
