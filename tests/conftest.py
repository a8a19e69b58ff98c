import os

# oneDNN rewrites graphs and reorders sums; the oracle should be TensorFlow's plain kernels.
os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
