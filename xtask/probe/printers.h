// The operand printers of LLVM's NVPTXInstPrinter, whose own header is not
// installed. Only their symbols matter, so the class needs no base and no data.

#ifndef PTXMC_PROBE_PRINTERS_H
#define PTXMC_PROBE_PRINTERS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"

#define PLAIN_PRINTERS(X)                                                      \
  X(printCTAGroup)                                                             \
  X(printFTZFlag)                                                              \
  X(printHexu32imm)                                                            \
  X(printPrmtMode)                                                             \
  X(printProtoIdent)                                                           \
  X(printRegisterOrSinkSymbol)                                                 \
  X(printTmaReductionMode)                                                     \
  X(printUsedBytesMaskPragma)

#define PRINTERS_WITH_ARGUMENT(X)                                              \
  X(printAtomicCode)                                                           \
  X(printCallOperand)                                                          \
  X(printCmpMode)                                                              \
  X(printCvtMode)                                                              \
  X(printMemOperand)                                                           \
  X(printMmaCode)

namespace llvm {
class MCInst;

struct NVPTXInstPrinter {
  void printOperand(const MCInst *, unsigned, raw_ostream &);
#define DECLARE(Name) void Name(const MCInst *, int, raw_ostream &);
  PLAIN_PRINTERS(DECLARE)
#undef DECLARE
#define DECLARE(Name) void Name(const MCInst *, int, raw_ostream &, StringRef);
  PRINTERS_WITH_ARGUMENT(DECLARE)
#undef DECLARE
};
} // namespace llvm

#endif
