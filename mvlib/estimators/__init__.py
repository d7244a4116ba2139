"""The models as scikit-learn estimators, run on threads."""
