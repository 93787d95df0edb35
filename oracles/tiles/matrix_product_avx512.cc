#define Eigen EigenAvx512
#define ULPFUZZ_MULTIPLY multiply_with_avx512
#include "oracles/tiles/matrix_product_eigen.h"
