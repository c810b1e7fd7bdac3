"""Give ridge regression the features that it lacks."""

from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from gpkit import SymbolicTransformer


def main(evaluations=None):
    X, y = make_friedman1(600, noise=0.5, random_state=0)
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    features = SymbolicTransformer(max_evaluations=evaluations, random_state=0)
    before = Ridge().fit(X_train, y_train).score(X_test, y_test)
    after = make_pipeline(features, Ridge()).fit(X_train, y_train).score(X_test, y_test)
    print(*features.get_feature_names_out(), sep="\n")
    print(f"R² on new rows: {before:.3f} from the columns, {after:.3f} from the features")
    return before, after


if __name__ == "__main__":
    main()
