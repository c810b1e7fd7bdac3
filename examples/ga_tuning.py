"""Tune a support vector machine."""

from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from gpkit import GeneticSearchCV, ga


def main(settings=50):
    genes = {
        "svc__C": ga.Real(1e-2, 1e3, log=True),
        "svc__gamma": ga.Real(1e-4, 1, log=True),
        "svc__degree": ga.Integer(2, 4),
        "svc__kernel": ["rbf", "poly"],
    }
    pipeline = make_pipeline(StandardScaler(), SVC())
    search = GeneticSearchCV(pipeline, genes, n_iter=settings, cv=3, random_state=0)
    search.fit(*load_wine(return_X_y=True))
    print(f"accuracy {search.best_score_:.3f} with {search.best_params_}")
    return search


if __name__ == "__main__":
    main()
