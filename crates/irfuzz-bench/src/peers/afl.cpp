// Stands in for a harness under afl-fuzz: PROGRAM SOCKET INPUT. It speaks the fork server's protocol, but forks
// nothing. Each input goes to the socket, which answers with the slots to set in the coverage map.

#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

namespace {

// The descriptors that afl-fuzz hands to a fork server.
constexpr int Orders = 198;
constexpr int Reports = 199;

bool put(int To, const void *Bytes, size_t Length) { return write(To, Bytes, Length) == static_cast<ssize_t>(Length); }

bool report(uint32_t Word) { return put(Reports, &Word, sizeof Word); }

bool get(int Line, void *Bytes, size_t Length) {
  return recv(Line, Bytes, Length, MSG_WAITALL) == static_cast<ssize_t>(Length);
}

int dial(const std::string &Path) {
  sockaddr_un Address{};
  Address.sun_family = AF_UNIX;
  Path.copy(Address.sun_path, sizeof Address.sun_path - 1);
  const int Line = socket(AF_UNIX, SOCK_STREAM, 0);
  return connect(Line, reinterpret_cast<sockaddr *>(&Address), sizeof Address) == 0 ? Line : -1;
}

bool run(int Line, const char *Path, uint8_t *Map) {
  std::ifstream File(Path, std::ios::binary);
  const std::string Input(std::istreambuf_iterator<char>(File), {});
  auto Length = static_cast<uint32_t>(Input.size());
  if (!put(Line, &Length, sizeof Length) || !put(Line, Input.data(), Length) || !get(Line, &Length, sizeof Length))
    return false;
  std::vector<uint32_t> Slots(Length / sizeof(uint32_t));
  if (!get(Line, Slots.data(), Length))
    return false;
  for (const uint32_t Slot : Slots)
    Map[Slot] = 1;
  return true;
}

} // namespace

int main(int Count, char **Arguments) {
  const char *MapId = std::getenv("__AFL_SHM_ID");
  if (Count != 3 || MapId == nullptr || !report(0))
    return 1;
  auto *Map = static_cast<uint8_t *>(shmat(std::stoi(MapId), nullptr, 0));
  // afl-fuzz may start us once just to learn the size of the map, so the line is opened at the first input.
  int Line = -1;
  uint32_t Order = 0;
  while (read(Orders, &Order, sizeof Order) == sizeof Order && report(getpid())) {
    Line = Line < 0 ? dial(Arguments[1]) : Line;
    if (!run(Line, Arguments[2], Map) || !report(0))
      break;
  }
  return 0;
}
