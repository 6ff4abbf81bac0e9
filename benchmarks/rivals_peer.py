"""What a user would write in place of `similar`: pandas, and scikit-learn's exact search.

python benchmarks/rivals_peer.py TABLE OUTPUT
"""

import sys

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

RIVALS = 3

table = pd.read_csv(sys.argv[1])
numbers = table.iloc[:, 1:].select_dtypes("number")
numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
words = table.select_dtypes(exclude="number")
few = words.loc[:, words.nunique() <= 50]
levels = [pd.get_dummies(few)] if few.shape[1] else []
x = pd.concat([numbers, *levels], axis=1).to_numpy(np.float32)
distances, rivals = NearestNeighbors(n_neighbors=RIVALS, n_jobs=-1).fit(x).kneighbors()
rows, names = np.repeat(np.arange(len(x)), RIVALS), table.iloc[:, 0].to_numpy()
pairs = {"product": names[rows], "rival": names[rivals.ravel()], "distance": distances.ravel()}
pd.DataFrame(pairs).to_csv(sys.argv[2], index=False)
