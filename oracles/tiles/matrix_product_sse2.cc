#define Eigen EigenSse2
#define ULPFUZZ_MULTIPLY multiply_with_sse2
#include "oracles/tiles/matrix_product_eigen.h"
