"""
Molecules from SMILES
=====================

Atoms are nodes and bonds are edges, each with a table of named columns. The default
network reads both. RDKit parses the SMILES; it is no dependency of skgraph.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from skgraph import Graph, GraphRegressor

try:
    from rdkit import Chem
    from rdkit.Chem import Crippen
except ImportError:
    Chem = None


def to_graph(molecule):
    atoms = pd.DataFrame(
        [(a.GetSymbol(), a.GetTotalNumHs(), a.IsInRing()) for a in molecule.GetAtoms()],
        columns=["element", "hydrogens", "in_ring"],
    )
    bonds = pd.DataFrame(
        [
            (
                b.GetBeginAtomIdx(),
                b.GetEndAtomIdx(),
                str(b.GetBondType()),
                b.GetIsConjugated(),
            )
            for b in molecule.GetBonds()
        ],
        columns=["source", "target", "order", "conjugated"],
    )
    return Graph.from_edges(
        bonds, features=atoms, edge_features=["order", "conjugated"]
    )


LEFT = ["C", "O", "N", "Cl", "F", "N#C", "OC(=O)", "CO", "C=C", "CCC"]
CORES = ["CC", "C=C", "C#C", "c1ccc(cc1)", "C1CCC(CC1)", "c1ccc(nc1)"]
RIGHT = ["C", "O", "Br", "C=O"]
smiles = [left + core + right for left in LEFT for core in CORES for right in RIGHT]

if Chem is None:
    print("This example needs RDKit: pip install rdkit")
else:
    molecules = [Chem.MolFromSmiles(text) for text in smiles]
    graphs = [to_graph(molecule) for molecule in molecules]
    y = np.array([Crippen.MolLogP(molecule) for molecule in molecules])
    train, test, y_train, y_test = train_test_split(graphs, y, random_state=0)

    model = GraphRegressor(random_state=0).fit(train, y_train)
    print(f"R² of the computed log P on new molecules: {model.score(test, y_test):.2f}")
