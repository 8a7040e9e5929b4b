// Stand-ins for LLVM's operand printers. Linked ahead of the real ones, they
// make printInst print an opcode's template: each call leaves the marker
// `\1 printer slot argument \1` in place of the operand.

#include "printers.h"

using namespace llvm;

static void mark(raw_ostream &Out, StringRef Printer, unsigned Slot,
                 StringRef Argument) {
  Out << '\1' << Printer << ' ' << Slot << ' ' << Argument << '\1';
}

void NVPTXInstPrinter::printOperand(const MCInst *, unsigned Slot,
                                    raw_ostream &Out) {
  mark(Out, "printOperand", Slot, "");
}

#define DEFINE(Name)                                                           \
  void NVPTXInstPrinter::Name(const MCInst *, int Slot, raw_ostream &Out) {    \
    mark(Out, #Name, Slot, "");                                                \
  }
PLAIN_PRINTERS(DEFINE)
#undef DEFINE

#define DEFINE(Name)                                                           \
  void NVPTXInstPrinter::Name(const MCInst *, int Slot, raw_ostream &Out,      \
                              StringRef Argument) {                            \
    mark(Out, #Name, Slot, Argument);                                          \
  }
PRINTERS_WITH_ARGUMENT(DEFINE)
