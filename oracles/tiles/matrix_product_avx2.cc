#define Eigen EigenAvx2
#define ULPFUZZ_MULTIPLY multiply_with_avx2
#include "oracles/tiles/matrix_product_eigen.h"
