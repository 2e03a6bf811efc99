// Every kernel, as the one unit that an engine folder carries compiled.

#include "letterbox.cu"
#include "postprocess.cu"
