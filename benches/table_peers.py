"""What a data scientist would use in place of a joint model of a table: imputers, a synthesiser and an anomaly detector."""

import miceforest
import numpy as np
import pandas as pd
from sklearn import ensemble, neighbors, preprocessing, tree


def numbers(frame: pd.DataFrame) -> list[str]:
    return list(frame.select_dtypes("number"))


def as_floats(frame: pd.DataFrame, like: pd.DataFrame) -> np.ndarray:
    """The cells, with each category as its place among those of `like`, and NaN where a value is missing."""

    def places(name: str) -> dict[str, int]:
        return {value: place for place, value in enumerate(sorted(like[name].dropna().unique()))}

    columns = [frame[name] if name in numbers(like) else frame[name].map(places(name)) for name in like]
    return np.column_stack(columns).astype(float)


class Forests:
    """Chained random forests (MissForest), fitted on the training rows and cycled four times over the new ones."""

    def __init__(self, train: pd.DataFrame) -> None:
        self.train = train
        self.usual = {name: train[name].mean() if name in numbers(train) else train[name].mode()[0] for name in train}
        self.models = {}
        cells = as_floats(train.fillna(self.usual), train)
        for place, name in enumerate(train):
            kind = ensemble.RandomForestRegressor if name in numbers(train) else ensemble.RandomForestClassifier
            forest = kind(40, max_features=0.33, min_samples_leaf=3, random_state=0)
            self.models[name] = forest.fit(np.delete(cells, place, 1)[train[name].notna()], train[name].dropna())

    def fill(self, frame: pd.DataFrame) -> pd.DataFrame:
        filled = frame.fillna(self.usual)
        cells = as_floats(filled, self.train)
        for _ in range(4):
            for place, name in enumerate(frame):
                if (missing := frame[name].isna()).any():
                    filled.loc[missing, name] = self.models[name].predict(np.delete(cells, place, 1)[missing])
                    cells[:, place] = as_floats(filled[[name]], self.train[[name]])[:, 0]
        return filled


class Miceforest:
    """Chained LightGBM models on the training rows and the new ones together. It predicts, as matching means would add noise."""

    def __init__(self, train: pd.DataFrame) -> None:
        self.train = train

    def fill(self, frame: pd.DataFrame) -> pd.DataFrame:
        both = pd.concat([frame, self.train], ignore_index=True)
        both = both.astype({name: float if name in numbers(self.train) else "category" for name in both})
        both.columns = pd.Index([f"c{place}" for place in range(both.shape[1])])
        kernel = miceforest.ImputationKernel(both, mean_match_candidates=0, random_state=0)
        kernel.mice(4, num_threads=1)
        filled = kernel.complete_data().head(len(frame)).set_axis(frame.columns, axis=1)
        return filled.astype({name: object for name in frame if name not in numbers(self.train)})


class Cart:
    """synthpop's method: each column is drawn from the training rows in its leaf of a tree on the columns before."""

    def __init__(self, train: pd.DataFrame) -> None:
        self.train = train

    def sample(self, count: int) -> pd.DataFrame:
        train = self.train
        random = np.random.default_rng(0)
        cells = np.nan_to_num(as_floats(train, train), nan=-999)
        donors = [random.integers(len(train), size=count)]
        for place, name in list(enumerate(train))[1:]:
            kind = tree.DecisionTreeRegressor if name in numbers(train) else tree.DecisionTreeClassifier
            fitted = kind(min_samples_leaf=5, random_state=0).fit(cells[:, :place], cells[:, place])
            members = pd.Series(range(len(train))).groupby(fitted.apply(cells[:, :place])).indices
            leaves = fitted.apply(np.column_stack([cells[rows, column] for column, rows in enumerate(donors)]))
            donors.append(np.array([members[leaf][random.integers(len(members[leaf]))] for leaf in leaves]))
        return pd.DataFrame({name: train[name].to_numpy()[rows] for name, rows in zip(train, donors, strict=True)})


class Neighbours:
    """The mean distance to the five nearest training rows, in standardised columns."""

    def __init__(self, train: pd.DataFrame) -> None:
        self.scale = preprocessing.StandardScaler().fit(train)
        self.index = neighbors.NearestNeighbors(n_neighbors=5).fit(self.scale.transform(train))

    def oddness(self, frame: pd.DataFrame) -> np.ndarray:
        return self.index.kneighbors(self.scale.transform(frame))[0].mean(1)
