embed_kernel(prefetch prefetch/ranges.h)
