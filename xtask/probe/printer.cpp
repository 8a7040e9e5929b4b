// Drives LLVM's real NVPTX instruction printer. Each line of standard input is
// a request, and each answer ends with a NUL byte:
//
//   inst OPCODE OPERAND...         what printInst prints
//   spell PRINTER VALUE [ARGUMENT] what one operand printer prints
//   time ROUNDS                    nanoseconds for the fastest of ROUNDS runs
//                                  over every `inst` so far
//
// An operand is a letter and a payload: r (encoded register), i (integer),
// h, f, d (bits of a half, float, double) or s (symbol, with ~ for a space).

#include "printers.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"

#include <chrono>
#include <iostream>
#include <sstream>

extern "C" void LLVMInitializeNVPTXTargetInfo();
extern "C" void LLVMInitializeNVPTXTargetMC();

namespace llvm {
struct NVPTXFloatMCExpr : MCTargetExpr {
  enum VariantKind { None, BFloat, Half, Single, Double };
  static const NVPTXFloatMCExpr *create(VariantKind, const APFloat &,
                                        MCContext &);
};
} // namespace llvm

using namespace llvm;

static MCOperand parseOperand(const std::string &Word, MCContext &Context) {
  std::string Payload = Word.substr(1);
  auto Float = [&](NVPTXFloatMCExpr::VariantKind Kind,
                   const fltSemantics &Format) {
    APInt Bits(APFloat::getSizeInBits(Format), std::stoull(Payload));
    return MCOperand::createExpr(
        NVPTXFloatMCExpr::create(Kind, APFloat(Format, Bits), Context));
  };
  switch (Word[0]) {
  case 'r':
    return MCOperand::createReg(std::stoul(Payload));
  case 'i':
    return MCOperand::createImm(std::stoll(Payload));
  case 'h':
    return Float(NVPTXFloatMCExpr::Half, APFloat::IEEEhalf());
  case 'f':
    return Float(NVPTXFloatMCExpr::Single, APFloat::IEEEsingle());
  case 'd':
    return Float(NVPTXFloatMCExpr::Double, APFloat::IEEEdouble());
  case 's':
    std::replace(Payload.begin(), Payload.end(), '~', ' ');
    return MCOperand::createExpr(
        MCSymbolRefExpr::create(Context.getOrCreateSymbol(Payload), Context));
  }
  report_fatal_error("unknown kind of operand");
}

static void spell(NVPTXInstPrinter &Printer, std::istream &Words) {
  std::string Method, Argument;
  int64_t Value = 0;
  Words >> Method >> Value >> Argument;
  MCInst Inst;
  Inst.addOperand(MCOperand::createImm(Value));
#define CALL(Name)                                                             \
  if (Method == #Name)                                                         \
    return Printer.Name(&Inst, 0, outs());
  PLAIN_PRINTERS(CALL)
#undef CALL
#define CALL(Name)                                                             \
  if (Method == #Name)                                                         \
    return Printer.Name(&Inst, 0, outs(), Argument);
  PRINTERS_WITH_ARGUMENT(CALL)
  report_fatal_error("unknown operand printer");
}

static int64_t fastestRun(MCInstPrinter &Printer, const MCSubtargetInfo &Info,
                          const std::vector<MCInst> &Insts, unsigned Rounds) {
  using Clock = std::chrono::steady_clock;
  auto Best = std::chrono::nanoseconds::max();
  std::string Text;
  raw_string_ostream Out(Text);
  // llc writes through a buffer too; a string stream has none by default.
  Out.SetBufferSize(1 << 16);
  for (unsigned Round = 0; Round < Rounds; ++Round) {
    Text.clear();
    auto Start = Clock::now();
    for (const MCInst &Inst : Insts)
      Printer.printInst(&Inst, 0, "", Info, Out);
    Out.flush();
    Best = std::min(Best, Clock::now() - Start);
  }
  return Best.count();
}

int main() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTargetMC();
  Triple Name("nvptx64-nvidia-cuda");
  std::string Error;
  const Target *NVPTX = TargetRegistry::lookupTarget(Name, Error);
  if (!NVPTX)
    report_fatal_error(Error.c_str());
  std::unique_ptr<MCRegisterInfo> Regs(NVPTX->createMCRegInfo(Name));
  std::unique_ptr<MCAsmInfo> Asm(
      NVPTX->createMCAsmInfo(*Regs, Name, MCTargetOptions()));
  std::unique_ptr<MCInstrInfo> Opcodes(NVPTX->createMCInstrInfo());
  std::unique_ptr<MCSubtargetInfo> Info(
      NVPTX->createMCSubtargetInfo(Name, "", ""));
  std::unique_ptr<MCInstPrinter> Printer(
      NVPTX->createMCInstPrinter(Name, 0, *Asm, *Opcodes, *Regs));
  MCContext Context(Name, Asm.get(), Regs.get(), Info.get());

  std::vector<MCInst> Insts;
  for (std::string Line; std::getline(std::cin, Line); outs() << '\0') {
    std::istringstream Words(Line);
    std::string Word;
    unsigned Number = 0;
    Words >> Word;
    if (Word == "spell") {
      spell(*reinterpret_cast<NVPTXInstPrinter *>(Printer.get()), Words);
    } else if (Word == "time" && Words >> Number) {
      outs() << fastestRun(*Printer, *Info, Insts, Number);
    } else if (Word == "inst" && Words >> Number) {
      MCInst &Inst = Insts.emplace_back();
      Inst.setOpcode(Number);
      while (Words >> Word)
        Inst.addOperand(parseOperand(Word, Context));
      Printer->printInst(&Inst, 0, "", *Info, outs());
    } else {
      report_fatal_error("unknown request");
    }
  }
}
