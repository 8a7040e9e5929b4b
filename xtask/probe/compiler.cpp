// Times LLVM's back end in process. Each line of input is `LEVEL ROUNDS FILE`, and its answer is
// the microseconds of the quickest round.
//
// The target machine is made once, and a round copies a module that is already in memory, as a
// frontend would build one, and compiles it to text.

#include <chrono>
#include <iostream>

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

int main() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  int level, rounds;
  std::string file, problem;
  while (std::cin >> level >> rounds >> std::ws && std::getline(std::cin, file)) {
    LLVMContext context;
    SMDiagnostic diagnostic;
    auto module = parseIRFile(file, diagnostic, context);
    if (!module)
      return 1;
    Triple triple = module->getTargetTriple();
    std::unique_ptr<TargetMachine> machine(
        TargetRegistry::lookupTarget(triple, problem)
            ->createTargetMachine(triple, "sm_80", "", TargetOptions(), std::nullopt, std::nullopt,
                                  CodeGenOptLevel(level)));
    module->setDataLayout(machine->createDataLayout());
    auto best = std::chrono::steady_clock::duration::max();
    for (int round = 0; round < rounds; ++round) {
      auto start = std::chrono::steady_clock::now();
      {
        auto copy = CloneModule(*module);
        SmallString<0> text;
        raw_svector_ostream out(text);
        legacy::PassManager passes;
        if (machine->addPassesToEmitFile(passes, out, nullptr, CodeGenFileType::AssemblyFile))
          return 1;
        passes.run(*copy);
      }
      best = std::min(best, std::chrono::steady_clock::now() - start);
    }
    std::cout << std::chrono::duration<double, std::micro>(best).count() << '\0';
  }
}
