# The programs that scripts/gpu-check times.
