/* Runs each expression on the simulated GPU and on the host, and compares the bits. On the host the
 * toolkit's half, bfloat16 and fp8 functions are plain C++; on the GPU they are PTX. Prints TAP. */
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <vector>

#define BOTH __host__ __device__ inline
using u64 = unsigned long long;
using s64 = long long;

struct Input {
    u64 a, b, c;
};
using Inputs = std::vector<Input>;

template <typename To, typename From> BOTH To bits_as(const From &from)
{
    To to{};
    memcpy((void *)&to, (const void *)&from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

template <typename Value> BOTH u64 result_bits(const Value &value)
{
    return bits_as<u64>(value);
}

/* IEEE 754 leaves the bits of a NaN open. Those of the narrow formats are compared exactly. */
BOTH u64 result_bits(float value)
{
    return (bits_as<uint32_t>(value) & 0x7fffffff) > 0x7f800000 ? ~0ULL : bits_as<u64>(value);
}

BOTH u64 result_bits(double value)
{
    return bits_as<u64>(value) << 1 > 0x7ffULL << 53 ? ~0ULL : bits_as<u64>(value);
}

template <typename Function>
__global__ void apply(Function function, const Input *inputs, u64 *results, size_t count)
{
    for (size_t i = threadIdx.x; i < count; i += blockDim.x)
        results[i] = function(inputs[i]);
}

enum { MAX_INPUTS = 1 << 20 };
static Input *device_inputs;
static u64 *device_results;
static int checks, failures;

static void require(cudaError_t status)
{
    if (status != cudaSuccess) {
        printf("Bail out! %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

template <typename OnGpu, typename OnHost>
void check(const char *name, const Inputs &inputs, OnGpu on_gpu, OnHost on_host)
{
    std::vector<u64> results(inputs.size());
    require(
        cudaMemcpy(device_inputs, inputs.data(), inputs.size() * sizeof(Input), cudaMemcpyDefault));
    apply<<<1, 64>>>(on_gpu, device_inputs, device_results, inputs.size());
    require(
        cudaMemcpy(results.data(), device_results, inputs.size() * sizeof(u64), cudaMemcpyDefault));
    size_t i = 0;
    while (i < inputs.size() && results[i] == on_host(inputs[i]))
        i++;
    printf("%sok %d - %s\n", i < inputs.size() ? "not " : "", ++checks, name);
    if (i < inputs.size()) {
        printf("# a=%#llx b=%#llx c=%#llx: the GPU has %#llx, the host %#llx\n", inputs[i].a,
               inputs[i].b, inputs[i].c, results[i], on_host(inputs[i]));
        failures++;
    }
}

#define BODY(T, ...)                                                         \
    (Input input)->u64                                                       \
    {                                                                        \
        [[maybe_unused]] T a = bits_as<T>(input.a), b = bits_as<T>(input.b), \
                           c = bits_as<T>(input.c);                          \
        return result_bits(__VA_ARGS__);                                     \
    }
/* The expressions are in a, b and c of type T. */
#define AGAINST(T, inputs, on_gpu, on_host) \
    check(#T ": " #on_gpu, inputs, [] __device__ BODY(T, on_gpu), [] BODY(T, on_host))
#define SAME(T, inputs, expression) AGAINST(T, inputs, expression, expression)

static u64 random_bits()
{
    static u64 state = 1;
    u64 x = state += 0x9e3779b97f4a7c15ULL;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
    return x ^ x >> 31;
}

template <typename Make> static Inputs make_inputs(size_t count, Make make)
{
    Inputs inputs(count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = make(i);
    return inputs;
}

/* Zeros, subnormals, ones, limits, infinities and NaNs of both 16-bit formats. */
static u64 special_half()
{
    static const uint16_t magnitudes[] = {0,      1,      0x7f,   0x80,   0x3ff,  0x400,  0x3c00,
                                          0x3f80, 0x7bff, 0x7c00, 0x7e00, 0x7f7f, 0x7f80, 0x7fc1};
    return magnitudes[random_bits() % 14] | (random_bits() & 0x8000);
}

/* Small, near a power of two, or anything. */
static u64 any_integer()
{
    u64 bits = random_bits(), near = (1ULL << bits % 64) + (bits >> 8) % 3 - 1;
    const u64 choices[] = {bits, bits % 70, near, -near, bits >> (bits >> 8) % 64, -(bits % 3)};
    return choices[random_bits() % 6];
}

static const Inputs all_halves =
    make_inputs(1 << 16, [](u64 i) { return Input{i | (i * 77 & 0xffff) << 16, 0, 0}; });

/* Every a, with partners that are special, close to it, or anything. */
static const Inputs half_triples = make_inputs(MAX_INPUTS, [](u64 i) {
    auto partner = [&] {
        u64 kind = random_bits() % 3;
        return kind == 0 ? special_half()
                         : (kind == 1 ? i ^ (random_bits() & 0x8fff) : random_bits()) & 0xffff;
    };
    return Input{(i & 0xffff) | partner() << 16, partner() | partner() << 16,
                 partner() | partner() << 16};
});

/* Every upper half, with lower halves on and around the ties of each narrow format. */
static const Inputs floats = make_inputs(MAX_INPUTS, [](u64 i) {
    const u64 lows[] = {0,      1,      0xfff,         0x1000,       0x1001, 0x2000,
                        0x3000, 0x4000, 0x7fff,        0x8000,       0x8001, 0xefff,
                        0xf000, 0xffff, random_bits(), random_bits()};
    return Input{(i & 0xffff) << 16 | (lows[i >> 16] & 0xffff), random_bits(), random_bits()};
});

static const Inputs doubles = make_inputs(1 << 18, [](u64 i) {
    u64 bits = bits_as<u64>((double)bits_as<float>(floats[i * 4 + i % 3].a));
    return Input{bits + random_bits() % 3 - 1, any_integer(), bits ^ random_bits() >> 8};
});

static const Inputs integers =
    make_inputs(1 << 16, [](u64) { return Input{any_integer(), any_integer(), any_integer()}; });

#define ALL_ROUNDINGS(T, inputs, function) \
    SAME(T, inputs, function##_rn(a));     \
    SAME(T, inputs, function##_rz(a));     \
    SAME(T, inputs, function##_rd(a));     \
    SAME(T, inputs, function##_ru(a))

#define ALL_INTEGERS(T, prefix)                \
    SAME(T, all_halves, prefix##char_rz(a));   \
    SAME(T, all_halves, prefix##uchar_rz(a));  \
    SAME(T, all_halves, prefix##short_rz(a));  \
    SAME(T, all_halves, prefix##ushort_rz(a)); \
    SAME(T, all_halves, prefix##int_rz(a));    \
    SAME(T, all_halves, prefix##uint_rz(a));   \
    SAME(T, all_halves, prefix##ll_rz(a));     \
    SAME(T, all_halves, prefix##ull_rz(a))

static void check_conversions()
{
    SAME(__half, all_halves, __half2float(a));
    SAME(__nv_bfloat16, all_halves, __bfloat162float(a));
    SAME(__half, all_halves, __nv_bfloat16(a));
    SAME(__nv_bfloat16, all_halves, __half(a));
    ALL_INTEGERS(__half, __half2);
    ALL_INTEGERS(__nv_bfloat16, __bfloat162);
    ALL_ROUNDINGS(short, all_halves, __short2half);
    ALL_ROUNDINGS(unsigned short, all_halves, __ushort2half);
    SAME(short, all_halves, __short2bfloat16_rn(a));
    SAME(unsigned short, all_halves, __ushort2bfloat16_rn(a));
    SAME(int, integers, __int2half_rn(a));
    SAME(int, integers, __int2bfloat16_rn(a));
    SAME(u64, integers, __ull2half_rn(a));
    SAME(s64, integers, __ll2bfloat16_rn(a));
    ALL_ROUNDINGS(float, floats, __float2half);
    ALL_ROUNDINGS(float, floats, __float2bfloat16);
    SAME(float, floats, __floats2half2_rn(a, b));
    SAME(float, floats, __floats2bfloat162_rn(b, a));
    SAME(double, doubles, __double2half(a));
    SAME(double, doubles, __double2bfloat16(a));
}

template <__nv_fp8_interpretation_t FORMAT> void check_fp8()
{
    SAME(uint16_t, all_halves, __nv_cvt_fp8x2_to_halfraw2(a, FORMAT));
    SAME(__half2_raw, all_halves, __nv_cvt_halfraw2_to_fp8x2(a, __NV_SATFINITE, FORMAT));
    SAME(__nv_bfloat16_raw, all_halves, __nv_cvt_bfloat16raw_to_fp8(a, __NV_SATFINITE, FORMAT));
    SAME(__half_raw, all_halves, __nv_cvt_halfraw_to_fp8(a, __NV_NOSAT, FORMAT));
    SAME(__nv_bfloat16_raw, all_halves, __nv_cvt_bfloat16raw_to_fp8(a, __NV_NOSAT, FORMAT));
    SAME(float, floats, __nv_cvt_float2_to_fp8x2(make_float2(a, b), __NV_SATFINITE, FORMAT));
    SAME(float, floats, __nv_cvt_float_to_fp8(a, __NV_NOSAT, FORMAT));
}

template <typename Compute> static auto in_mode(int mode, Compute compute)
{
    fesetround(mode);
    volatile auto result = compute();
    fesetround(FE_TONEAREST);
    return result;
}

/* The toolkit has no fma for the host. A double that is rounded to odd can be rounded again. */
static double sticky_fma(volatile double a, volatile double b, volatile double c)
{
    double down = in_mode(FE_DOWNWARD, [&] { return a * b + c; });
    double up = in_mode(FE_UPWARD, [&] { return a * b + c; });
    return down == up ? a * b + c : bits_as<u64>(down) & 1 ? down : up;
}

template <typename Half, typename Pair> void check_halves()
{
    SAME(Half, half_triples, __hadd(a, b));
    SAME(Half, half_triples, __hsub(a, b));
    SAME(Half, half_triples, __hmul(a, b));
    SAME(Half, half_triples, __hadd_sat(a, b));
    SAME(Half, half_triples, __hmin(a, b));
    /* The host's versions with _nan do not put -0 below +0, though they are documented to. */
    AGAINST(Half, half_triples, __hmax_nan(a, b), a == b ? __hmax(a, b) : __hmax_nan(a, b));
    SAME(Half, half_triples, __hlt(a, b) + 2 * __hgeu(a, c) + 4 * __heq(b, c));
    SAME(Half, all_halves, __hneg(a));
    SAME(Half, all_halves, __habs(a));
    SAME(Half, all_halves, __hisnan(a) + 2 * __hisinf(a));
    SAME(Pair, half_triples, __hadd2(a, b));
    SAME(Pair, half_triples, __hmul2(a, b));
    SAME(Pair, half_triples, __hmax2(a, b));
    AGAINST(Pair, half_triples, __hmin2_nan(a, b).y,
            (a.y == b.y ? __hmin2(a, b) : __hmin2_nan(a, b)).y);
    SAME(Pair, half_triples, __hle2(a, b));
    SAME(Pair, half_triples, __hneu2_mask(a, b));
    AGAINST(Half, half_triples, __hfma(a, b, c), Half(sticky_fma((float)a, (float)b, (float)c)));
    const auto high = [](uint32_t pair) { return (float)bits_as<Half>(pair >> 16); };
    check("__hfma2(a, b, c).y", half_triples, [] __device__ BODY(Pair, __hfma2(a, b, c).y),
          [high] BODY(uint32_t, Half(sticky_fma(high(a), high(b), high(c)))));
}

#define IN_MODE(mode, ...)   \
    in_mode(mode, [=]() {    \
        volatile auto x = a; \
        return __VA_ARGS__;  \
    })

static void check_floats()
{
    AGAINST(float, floats, __fadd_rn(a, b), a + b);
    AGAINST(float, floats, __fmul_rz(a, b), IN_MODE(FE_TOWARDZERO, x * b));
    AGAINST(float, floats, __fdiv_ru(a, b), IN_MODE(FE_UPWARD, x / b));
    AGAINST(float, floats, __saturatef(a), a > 1 ? 1 : a > 0 ? a : 0.0f);
    AGAINST(double, doubles, __dadd_rd(a, c), IN_MODE(FE_DOWNWARD, x + c));
    AGAINST(double, doubles, __double2float_ru(a), IN_MODE(FE_UPWARD, (float)x));
    AGAINST(s64, integers, __ll2float_rd(a), IN_MODE(FE_DOWNWARD, (float)x));
    AGAINST(float, floats, __float2int_rz(a), a != a ? 0 : (int)fmin(fmax(a, -0x1p31), 0x1p31 - 1));
    AGAINST(float, floats, __float2uint_rn(a),
            (uint32_t)fmin(fmax(rint((double)a), 0), 0x1p32 - 1));
    SAME(float, floats, fmaf(a, b, c));
    SAME(float, floats, a / b);
    SAME(float, floats, sqrtf(a));
    SAME(float, floats, floorf(a));
    SAME(float, floats, copysignf(a, b));
    SAME(float, floats, (a < b) + 2 * !(a >= c) + 4 * (b != c));
    SAME(double, doubles, fma(a, c, b));
    SAME(double, doubles, a / c);
    SAME(double, doubles, (float)a);
    SAME(u64, integers, (float)a);
    SAME(s64, integers, (double)a);
}

template <typename T, typename Wide> void check_integers()
{
    constexpr int BITS = 8 * sizeof(T);
    SAME(T, integers, T((u64)a * b + c - ((a ^ b) | (~b & c))));
    SAME(T, integers, T((Wide)a * b >> BITS));
    SAME(T, integers, T(b == 0 || b == T(-1) ? 0 : a / b ^ a % b));
    SAME(T, integers, T((u64)a << (b & (BITS - 1)) ^ c >> (b & (BITS - 1))));
    SAME(T, integers, T((a < b ? a : b) ^ (b > c ? b : c)));
    SAME(T, integers, (a <= b) + 2 * (a >= c) + 4 * (b == c) + 8 * (a != 5 && b > 3));
    SAME(T, integers, (u64)(s64)a ^ (u64)(int8_t)b ^ (uint16_t)c);
}

template <typename Step> static uint32_t by_bytes(uint32_t a, uint32_t b, Step step)
{
    uint32_t result = 0;
    for (int at = 0; at < 32; at += 8)
        result |= (step((int8_t)(a >> at), (int8_t)(b >> at)) & 0xffU) << at;
    return result;
}

#define BYTES(expression) by_bytes(a, b, [](int x, int y) { return expression; })
#define BYTE(word, index) (int)(int8_t)((word) >> 8 * (index))

static u64 reversed(u64 bits)
{
    u64 result = 0;
    for (int i = 0; i < 64; i++)
        result |= (bits >> i & 1) << (63 - i);
    return result;
}

static void check_bits()
{
    AGAINST(u64, integers, __clzll(a), a ? __builtin_clzll(a) : 64);
    AGAINST(int, integers, __ffs(a), __builtin_ffs(a));
    AGAINST(u64, integers, __popcll(a), __builtin_popcountll(a));
    AGAINST(u64, integers, __brevll(a), reversed(a));
    AGAINST(uint32_t, integers, __funnelshift_l(a, b, c),
            uint32_t(((u64)b << 32 | a) << c % 32 >> 32));
    AGAINST(uint32_t, integers, __funnelshift_rc(a, b, c),
            uint32_t(((u64)b << 32 | a) >> (c < 32 ? c : 32)));
    AGAINST(uint32_t, integers, __byte_perm(a, b, c) >> 24,
            uint32_t(((u64)b << 32 | a) >> 8 * (c >> 12 & 7) & 0xff));
    AGAINST(int, integers, __dp4a(a, b, c),
            (uint32_t)c + BYTE(a, 0) * BYTE(b, 0) + BYTE(a, 1) * BYTE(b, 1) +
                BYTE(a, 2) * BYTE(b, 2) + BYTE(a, 3) * BYTE(b, 3));
    AGAINST(uint32_t, integers, __vmaxs4(a, b), BYTES(x > y ? x : y));
    AGAINST(uint32_t, integers, __vaddss4(a, b),
            BYTES(x + y > 127    ? 127
                  : x + y < -128 ? -128
                                 : x + y));
    AGAINST(uint32_t, integers, __vcmplts4(a, b), BYTES(-(x < y)));
    AGAINST(uint32_t, integers, __vabsdiffu4(a, b), BYTES(abs((x & 0xff) - (y & 0xff))));
    AGAINST(uint32_t, integers, __vadd2(a, b), ((a + b) & 0xffff) | ((a >> 16) + (b >> 16)) << 16);
    SAME(uint32_t, integers, __vimax_s16x2_relu(a, b));
    SAME(uint32_t, integers, __vimin3_u16x2(a, b, c));
    SAME(u64, integers, (a & ~0xfff00ULL) | (b & 0xfff) << 8);
    SAME(u64, integers,
         (u64)((((unsigned __int128)a << 64 | b) * c - ((unsigned __int128)c << 64 | a)) >> 64));
}

struct Pile {
    u64 items[5];
};

__host__ __device__ __noinline__ Pile stir(Pile pile, u64 seed)
{
    for (; seed % 8 != 0; seed /= 3)
        pile.items[seed % 5] += seed ^ pile.items[seed / 5 % 5];
    return pile;
}

__host__ __device__ __noinline__ u64 halve(u64 x)
{
    return x / 2;
}

__host__ __device__ __noinline__ u64 churn(u64 x)
{
    return stir({{1, 2, 3, x, 5}}, x).items[x % 5] + 1;
}

/* Lanes part ways in loops, a switch, and direct and indirect calls. */
BOTH u64 wander(u64 a, u64 b, u64 c)
{
    u64 (*const steps[])(u64) = {halve, churn};
    for (u64 round = 0; round < a % 7; round++) {
        switch ((b + round) % 6) {
        case 0: c += churn(a); break;
        case 1: c ^= steps[c % 2](b); continue;
        case 2: c = stir({{a, b, c, 0, round}}, c).items[2]; break;
        case 3:
            while (c % 4 != 0)
                c = c * 5 + 1;
            break;
        case 4:
            if (c % 3 == 0)
                return c;
            break;
        default: break;
        }
        b += c >> 60;
    }
    return b ^ c;
}

static void check_control()
{
    SAME(u64, integers, wander(a, b, c));
}

int main()
{
    require(cudaMalloc((void **)&device_inputs, MAX_INPUTS * sizeof(Input)));
    require(cudaMalloc((void **)&device_results, MAX_INPUTS * sizeof(u64)));
    check_conversions();
    check_fp8<__NV_E4M3>();
    check_fp8<__NV_E5M2>();
    check_halves<__half, __half2>();
    check_halves<__nv_bfloat16, __nv_bfloat162>();
    check_floats();
    check_integers<int16_t, int>();
    check_integers<uint16_t, uint32_t>();
    check_integers<int, s64>();
    check_integers<uint32_t, u64>();
    check_integers<s64, __int128>();
    check_integers<u64, unsigned __int128>();
    check_bits();
    check_control();
    printf("1..%d\n", checks);
    return failures > 0;
}
