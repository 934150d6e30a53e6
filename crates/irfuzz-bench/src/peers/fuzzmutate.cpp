// Serves mutants from LLVM's FuzzMutate, with every strategy that it has.
//
// A request is a seed, a length and bitcode. The answer is a length and bitcode, or a length of 0 if FuzzMutate crashed.

#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/FuzzMutate/IRMutator.h>
#include <llvm/FuzzMutate/Operations.h>
#include <llvm/IR/DerivedTypes.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/raw_ostream.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <random>

namespace {

using namespace llvm;

// FuzzMutate deletes more as a module nears this size. From LLVM 17 on it counts instructions, and before that bytes.
constexpr size_t LargestModule = LLVM_VERSION_MAJOR >= 17 ? 1024 : 16384;
constexpr unsigned MostMutations = 8;
constexpr unsigned PatienceInSeconds = 2;

// It makes only the types that it is given.
std::vector<TypeGetter> allowedTypes() {
  const std::vector<TypeGetter> Scalars = {Type::getInt1Ty,  Type::getInt8Ty, Type::getInt16Ty, Type::getInt32Ty,
                                           Type::getInt64Ty, Type::getHalfTy, Type::getFloatTy, Type::getDoubleTy};
  std::vector<TypeGetter> Types = Scalars;
  for (const TypeGetter &Scalar : Scalars)
    for (const unsigned Lanes : {2U, 4U, 8U, 16U})
      Types.emplace_back([=](LLVMContext &Context) { return FixedVectorType::get(Scalar(Context), Lanes); });
  return Types;
}

IRMutator makeMutator() {
  std::vector<std::unique_ptr<IRMutationStrategy>> Strategies;
  Strategies.push_back(std::make_unique<InjectorIRStrategy>(InjectorIRStrategy::getDefaultOps()));
  Strategies.push_back(std::make_unique<InstDeleterIRStrategy>());
  Strategies.push_back(std::make_unique<InstModificationIRStrategy>());
  Strategies.push_back(std::make_unique<InsertCFGStrategy>());
  Strategies.push_back(std::make_unique<InsertPHIStrategy>());
  Strategies.push_back(std::make_unique<SinkInstructionStrategy>());
  Strategies.push_back(std::make_unique<ShuffleBlockStrategy>());
#if LLVM_VERSION_MAJOR >= 17
  Strategies.push_back(std::make_unique<InsertFunctionStrategy>());
#endif
  return {allowedTypes(), std::move(Strategies)};
}

std::string mutate(IRMutator &Mutator, const std::vector<uint8_t> &Parent, uint32_t Seed) {
  LLVMContext Context;
  const std::unique_ptr<Module> Mutant = parseModule(Parent.data(), Parent.size(), Context);
  if (!Mutant)
    return {};
  std::mt19937 Random(Seed);
  for (auto Left = 1 + Random() % MostMutations; Left > 0; --Left)
#if LLVM_VERSION_MAJOR >= 17
    Mutator.mutateModule(*Mutant, static_cast<int>(Random()), LargestModule);
#else
    Mutator.mutateModule(*Mutant, static_cast<int>(Random()), Parent.size(), LargestModule);
#endif
  std::string Bitcode;
  raw_string_ostream Stream(Bitcode);
  WriteBitcodeToFile(*Mutant, Stream);
  return Bitcode;
}

bool receive(void *Bytes, size_t Length) { return std::fread(Bytes, 1, Length, stdin) == Length; }

bool send(const std::string &Bytes) {
  const auto Length = static_cast<uint32_t>(Bytes.size());
  return std::fwrite(&Length, sizeof Length, 1, stdout) == 1 &&
         std::fwrite(Bytes.data(), 1, Length, stdout) == Length && std::fflush(stdout) == 0;
}

void serve(IRMutator &Mutator) {
  uint32_t Seed = 0;
  uint32_t Length = 0;
  while (receive(&Seed, sizeof Seed) && receive(&Length, sizeof Length)) {
    std::vector<uint8_t> Parent(Length);
    if (!receive(Parent.data(), Length))
      return;
    alarm(PatienceInSeconds);
    const std::string Mutant = mutate(Mutator, Parent, Seed);
    alarm(0);
    if (!send(Mutant))
      return;
  }
}

} // namespace

// A child does the work, so that a crash costs a fork and not a start.
int main() {
  IRMutator Mutator = makeMutator();
  for (;;) {
    const pid_t Child = fork();
    if (Child == 0) {
      serve(Mutator);
      _exit(0);
    }
    int Status = 0;
    if (Child < 0 || waitpid(Child, &Status, 0) < 0 || Status == 0 || !send({}))
      return 0;
  }
}
