"""scikit-learn's logistic regression, whose penalty was renamed in version 1.10."""

from sklearn.linear_model import LogisticRegression


def logistic_regression(C, **settings):
    model = LogisticRegression(**settings)
    penalty = {"alpha": 1 / C} if "alpha" in model.get_params() else {"C": C}
    return model.set_params(**penalty)
