// Asks LLVM's NVPTX instruction selector what its matcher table leaves to
// code. Each line of standard input is a request, and each answer ends with a
// NUL byte:
//
//   cpus, features     the names that -mcpu and -mattr take
//   type N             the name of a value type
//   node N             the name of one of NVPTX's own DAG nodes
//   holds CPU FEATURE COUNT
//                      for each of COUNT pattern predicates, a mask: bit N says
//                      whether it holds with the switches whose bits are in N
//
// The switches are, from bit 0: flush-to-zero, optimization, then `Options`.
// Compile with -fno-access-control: the pass keeps its selector private.

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/SelectionDAGISel.h"
#include "llvm/CodeGen/SelectionDAGTargetInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <iostream>

using namespace llvm;

namespace {
const char *const Options[] = {"nvptx-no-f16-math", "nvptx-no-f32x2",
                               "nvptx-mad-wide-opt", "nvptx-rsqrt-approx-opt"};

void setSwitches(unsigned Bits, TargetMachine &Machine, Function &Empty) {
  Empty.addFnAttr("denormal-fp-math-f32", Bits & 1 ? "preserve-sign" : "ieee");
  Machine.setOptLevel(Bits & 2 ? CodeGenOptLevel::Default
                               : CodeGenOptLevel::None);
  unsigned Bit = 4;
  for (const char *Name : Options) {
    cl::Option *Option = cl::getRegisteredOptions().lookup(Name);
    if (!Option)
      report_fatal_error(Twine("LLVM has no option ") + Name);
    static_cast<cl::opt<bool> *>(Option)->setValue(Bits & Bit);
    Bit <<= 1;
  }
}

// Runs after selection, while the selector still knows its function.
struct Query : MachineFunctionPass {
  static inline char ID;
  SelectionDAGISel &Selector;
  unsigned Count;

  Query(SelectionDAGISel &Selector, unsigned Count)
      : MachineFunctionPass(ID), Selector(Selector), Count(Count) {}

  bool runOnMachineFunction(MachineFunction &Function) override {
    std::vector<uint64_t> Masks(Count);
    for (unsigned Bits = 0; Bits < 64; ++Bits) {
      setSwitches(Bits, Selector.TM, Function.getFunction());
      Selector.OptLevel = Selector.TM.getOptLevel();
      for (unsigned Index = 0; Index < Count; ++Index)
        Masks[Index] |= uint64_t(Selector.CheckPatternPredicate(Index)) << Bits;
    }
    interleave(Masks, outs(), " ");
    return false;
  }
};

struct Pipeline : legacy::PassManager {
  unsigned Count = 0;

  void add(Pass *Next) override {
    bool Selects = Next->getPassName().contains("DAG->DAG");
    legacy::PassManager::add(Next);
    if (Selects)
      legacy::PassManager::add(new Query(
          *static_cast<SelectionDAGISelLegacy *>(Next)->Selector, Count));
  }
};

struct Compilation {
  LLVMContext Context;
  Module Unit{"probe", Context};
  Function *Empty;
  std::unique_ptr<TargetMachine> Machine;

  Compilation(StringRef Cpu, StringRef Feature) {
    Triple Name("nvptx64-nvidia-cuda");
    std::string Error;
    const Target *NVPTX = TargetRegistry::lookupTarget(Name, Error);
    if (!NVPTX)
      report_fatal_error(Error.c_str());
    Machine.reset(NVPTX->createTargetMachine(Name, Cpu, Feature, {}, {}, {},
                                             CodeGenOptLevel::None));
    Unit.setTargetTriple(Name);
    Unit.setDataLayout(Machine->createDataLayout());
    Empty = Function::Create(FunctionType::get(Type::getVoidTy(Context), false),
                             Function::ExternalLinkage, "f", Unit);
    ReturnInst::Create(Context, BasicBlock::Create(Context, "", Empty));
  }

  void query(unsigned Count) {
    raw_null_ostream Discard;
    Pipeline Passes;
    Passes.Count = Count;
    Machine->addPassesToEmitFile(Passes, Discard, nullptr,
                                 CodeGenFileType::AssemblyFile);
    Passes.run(Unit);
  }
};
} // namespace

int main() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  Compilation Default("", "");
  const auto &Info = *Default.Machine->getSubtargetImpl(*Default.Empty);
  for (std::string Word; std::cin >> Word; outs() << '\0') {
    std::string Cpu, Feature;
    unsigned Number = 0;
    if (Word == "cpus") {
      for (const auto &Entry : Info.getAllProcessorDescriptions())
        outs() << Entry.Key << ' ';
    } else if (Word == "features") {
      for (const auto &Entry : Info.getAllProcessorFeatures())
        outs() << Entry.Key << ' ';
    } else if (Word == "type" && std::cin >> Number) {
      outs() << EVT(MVT::SimpleValueType(Number)).getEVTString();
    } else if (Word == "node" && std::cin >> Number) {
      outs() << Info.getSelectionDAGInfo()->getTargetNodeName(Number);
    } else if (Word == "holds" && std::cin >> Cpu >> Feature >> Number) {
      Compilation(Cpu, Feature).query(Number);
    } else {
      report_fatal_error("unknown request");
    }
  }
}
