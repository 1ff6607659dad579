#include "cpu/runtime/kernel_table.hpp"

namespace tendril::detail::cpu::isa {

constexpr LoopTable kNoLoops{};
extern const std::array<LoopTable, 9> kIntegerLoops;
extern const LoopTable kBFloat16Loops;
extern const LoopTable kFloat32Loops;
extern const LoopTable kFloat64Loops;
extern const CopyKernels kCopyKernels;
extern const ConversionKernels kConversionKernels;

extern const AttentionKernels kAttentionKernels;
extern const FftKernels kFftKernels;
extern const MatmulKernels kMatmulKernels;
extern const NormalizationKernels kNormalizationKernels;
extern const PairKernels kPairKernels;
extern const QuantizedKernels kQuantizedKernels;
extern const ReduceKernels kReduceKernels;
extern const SoftmaxKernels kSoftmaxKernels;
extern const ThreefryKernels kThreefryKernels;
extern const UpdateKernels kUpdateKernels;
extern const ChannelKernels kChannelKernels;

// The one symbol that an instruction set exports. The build gives its name.
extern "C" constinit const KernelTable TENDRIL_ISA_TABLE{
    .matmul = &kMatmulKernels,
    .reduce = &kReduceKernels,
    .softmax = &kSoftmaxKernels,
    .threefry = &kThreefryKernels,
    .update = &kUpdateKernels,
    .channels = &kChannelKernels,
    .name = TENDRIL_ISA_NAME,
    .loops = {&kIntegerLoops[0], &kIntegerLoops[1], &kIntegerLoops[2], &kIntegerLoops[3],
              &kIntegerLoops[4], &kIntegerLoops[5], &kIntegerLoops[6], &kIntegerLoops[7],
              &kIntegerLoops[8], &kNoLoops, &kBFloat16Loops, &kFloat32Loops, &kFloat64Loops,
              &kNoLoops, &kNoLoops},
    .copy = &kCopyKernels,
    .pairs = &kPairKernels,
    .conversion = &kConversionKernels,
    .normalization = &kNormalizationKernels,
    .attention = &kAttentionKernels,
    .fft = &kFftKernels,
    .quantized = &kQuantizedKernels,
};

}  // namespace tendril::detail::cpu::isa
