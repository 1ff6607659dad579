// The one file that includes MPI.

#include <array>
#include <chrono>
#include <string_view>
#include <thread>

#include <mpi.h>

#include <tendril/distributed/error.hpp>

#include "base/fail.hpp"
#include "distributed/transport.hpp"

namespace tendril::detail::dist {
namespace {

using tendril::dist::WorldError;

void check(int status, const char* action) {
  if (status != MPI_SUCCESS) {
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    fail<WorldError>("dist::World: ", action, " failed: ", text.data());
  }
}

bool is_finalised() {
  int finalised = 0;
  MPI_Finalized(&finalised);
  return finalised != 0;
}

class Mpi final : public Transport {
 public:
  Place start(void (*on_end)()) override {
    initialise();
    check(MPI_Query_thread(&thread_level_), "MPI_Query_thread");
    require_allowed_thread();
    // On a communicator of its own, no message of Tendril's can meet one of the program's.
    check(MPI_Comm_dup(MPI_COMM_WORLD, &everyone_), "MPI_Comm_dup");
    MPI_Comm_set_errhandler(everyone_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(everyone_, &place_.rank);
    MPI_Comm_size(everyone_, &place_.size);

    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(everyone_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
          "MPI_Comm_split_type");
    MPI_Comm_rank(machine, &place_.local_rank);
    MPI_Comm_free(&machine);

    // MPI_Finalize first deletes the attributes of MPI_COMM_SELF, whoever calls it.
    on_end_ = on_end;
    int key = MPI_KEYVAL_INVALID;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_finalising, &key, nullptr),
          "MPI_Comm_create_keyval");
    check(MPI_Comm_set_attr(MPI_COMM_SELF, key, this), "MPI_Comm_set_attr");
    return place_;
  }

  void end() noexcept override {
    if (owns_mpi_ && !is_finalised()) {
      MPI_Finalize();
    }
  }

  void gather(Bytes all) override {
    check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all.data(), share_of(all), MPI_BYTE, everyone_),
          "MPI_Allgather");
  }

  void meet(Bytes all) override {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds kSpin{2};
    constexpr std::chrono::microseconds kNap{100};
    require_allowed_thread();
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all.data(), share_of(all), MPI_BYTE, everyone_,
                         &request),
          "MPI_Iallgather");
    const Clock::time_point start = Clock::now();
    for (int done = 0; done == 0;) {
      if (Clock::now() - start > kSpin) {
        std::this_thread::sleep_for(kNap);
      }
      check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    }
  }

  void broadcast(Bytes bytes, int root) override {
    check(MPI_Bcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, root, everyone_),
          "MPI_Bcast");
  }

  void sum(Bytes elements, DType dtype) override {
    MPI_Datatype type = dtype == float32 ? MPI_FLOAT : dtype == float64 ? MPI_DOUBLE : MPI_UINT64_T;
    const auto count = static_cast<int>(std::ssize(elements) / itemsize(dtype));
    check(MPI_Allreduce(MPI_IN_PLACE, elements.data(), count, type, MPI_SUM, everyone_),
          "MPI_Allreduce");
  }

 private:
  void initialise() {
    if (is_finalised()) {
      fail<WorldError>("dist::World: the program has finalised MPI; call MPI_Finalize later");
    }
    int initialised = 0;
    MPI_Initialized(&initialised);
    if (initialised == 0) {
      int provided = 0;
      check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided), "MPI_Init_thread");
      owns_mpi_ = true;
    }
  }

  void require_allowed_thread() const {
    if (thread_level_ >= MPI_THREAD_SERIALIZED) {
      return;
    }
    int is_main = 0;
    check(MPI_Is_thread_main(&is_main), "MPI_Is_thread_main");
    if (is_main == 0) {
      fail<WorldError>("dist::World: at the thread level that MPI was started with, only the ",
                       "thread that started it may communicate; make the call on that thread, or ",
                       "start MPI by MPI_Init_thread with MPI_THREAD_SERIALIZED");
    }
  }

  static int before_finalising(MPI_Comm /*self*/, int /*key*/, void* value, void* /*state*/) {
    auto& mpi = *static_cast<Mpi*>(value);
    mpi.on_end_();
    return MPI_Comm_free(&mpi.everyone_);
  }

  int share_of(Bytes all) const { return static_cast<int>(std::ssize(all) / place_.size); }

  MPI_Comm everyone_ = MPI_COMM_NULL;
  Place place_;
  int thread_level_ = MPI_THREAD_SINGLE;
  bool owns_mpi_ = false;
  void (*on_end_)() = nullptr;
};

}  // namespace
}  // namespace tendril::detail::dist

tendril::detail::dist::Transport* tendril_mpi_module(const char* version) {
  static tendril::detail::dist::Mpi mpi;
  return std::string_view(version) == TENDRIL_VERSION ? &mpi : nullptr;
}
