// Draws and transforms pictures, whose rows and columns are a tensor's last two axes. The values stay in the
// slot's range.
#pragma once

#include "engine/model/input_space.h"

namespace ulpfuzz::model {

// Draws smooth waves and flat patches, as photographs have and noise lacks.
void draw_picture(const Slot& slot, Values& values, Random& random);
// Applies one of: brightness, contrast, an affine map, a flip, blur, noise and occlusion. Every channel and
// every sample gets the same transform.
void transform_picture(const Slot& slot, Values& values, Random& random);

}  // namespace ulpfuzz::model
