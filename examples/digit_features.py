"""Features of handwritten digits, as a step of a scikit-learn pipeline."""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from harmonium import RBM

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, random_state=0)

rbm = RBM(n_components=100, epochs=200, sweeps=1, learning_rate=0.3, weight_decay=1e-4, random_state=0)
pipeline = make_pipeline(rbm, LogisticRegression(C=10, max_iter=1000)).fit(X_train, y_train)
accuracy = pipeline.score(X_test, y_test)
print(f"accuracy {accuracy:.3f}")

likelihood = rbm.evaluate(X_test, steps=1000)
print(likelihood)
