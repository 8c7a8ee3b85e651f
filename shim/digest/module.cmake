embed_kernel(digest digest/hash.h)
