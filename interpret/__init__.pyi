from .svm.classifier import DualSVM as DualSVM
