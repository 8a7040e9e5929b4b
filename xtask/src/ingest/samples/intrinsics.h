namespace llvm {
enum NVVMIntrinsics : unsigned {
// Values.
nvvm_a = 70, // llvm.nvvm.a
  nvvm_b_c,  // llvm.nvvm.b_c (File.td:1)
}; // enum
}
