"""Zhang, Wang and Wang, arXiv:1807.02954: many-body localization with an SVM."""
