static const char AsmStrs[] = {
  /* 0 */ "neg \t\000"
  /* 7 */ "cvt\000"
};
static const uint32_t OpInfo0[] = {
  0U, // PHI
  1U, // NEG
  24U, // CVT
};
static const uint32_t OpInfo1[] = {
  0U, // PHI
  0U, // NEG
  1U, // CVT
};
return {AsmStrs+(Bits & 15)-1, Bits};
assert(Bits != 0 && "Cannot print this instruction.");
switch ((Bits >> 4) & 3) {
default: llvm_unreachable("Invalid command number.");
case 1:
  // CVT
  printCvtMode(MI, OpNum: 2, O, Modifier: "base");
  O << ' ';
case 0:
  printOperand(MI, 0, O);
  break;
}
if ((Bits >> 32) & 1) { O << ", "; } else { O << ';'; return; }
switch (MI->getOpcode()) {
default: llvm_unreachable("Unexpected opcode.");
case NVPTX::CVT:
  printOperand(MI, 1, O);
  break;
}
}
static const char AsmStrs[] = {
  /* 0 */ "%SP\000"
};
static const uint16_t RegAsmOffset[] = { 0, 1, };
