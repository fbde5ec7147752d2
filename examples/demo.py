"""Train a classifier on a generated table, and print its score and the time that it took."""

from time import perf_counter

from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from ensembles import HistGradientBoostingClassifier

X, y = make_classification(250_000, n_features=28, n_informative=14, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)

start = perf_counter()
model = HistGradientBoostingClassifier(random_state=0).fit(X_train, y_train)
seconds = perf_counter() - start

print(f"Trained {model.n_iter_} trees on {len(X_train):,} x {X.shape[1]} in {seconds:.2f} s")
print(f"Accuracy on {len(X_test):,} other rows: {model.score(X_test, y_test):.4f}")
