"""`GraphWaveletTransform`.

`synthesis` has its inverse and its denoising, which `thresholding`, `noise` and `risk`
carry out.
"""
