"""A scikit-learn pipeline that is fitted and scored on the GPU."""

import os

os.environ["SCIPY_ARRAY_API"] = "1"  # before SciPy is imported

import sklearn
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import gpuarray as xp

X, y = make_classification(5000, 12, n_informative=4, n_redundant=6, n_clusters_per_class=1, random_state=0)
X, y = xp.asarray(X, dtype=xp.float32), xp.asarray(y)

with sklearn.config_context(array_api_dispatch=True):
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    model = make_pipeline(MinMaxScaler(), PCA(6), RidgeClassifier(solver="svd")).fit(X_train, y_train)
    predictions = model.predict(X_test)
    accuracy = model.score(X_test, y_test)

print(f"accuracy {accuracy:.3f}, with predictions on {predictions.device}")
