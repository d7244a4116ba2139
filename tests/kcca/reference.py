"""The KCCA paper's formulas with full N x N matrices."""

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist, pdist


def kernel(name, rows, training):
    if name == "rbf":
        distances = pdist(training)
        width = np.median(distances[distances > 0])
        return np.exp(-cdist(rows, training, "sqeuclidean") / (2 * width**2))
    products = rows @ training.T
    return products if name == "linear" else (products / (training**2).sum(axis=1).mean() + 1) ** 2


def centred_kernel(name, rows, training):
    """Centred with the training means, also for new rows."""
    values, own = kernel(name, rows, training), kernel(name, training, training)
    return values - own.mean(axis=0) - values.mean(axis=1, keepdims=True) + own.mean()


def kcca(name, X, Y, ridge, n_components, new_rows):
    """Equation 5 with the ridge of section 3.3: (correlations, projections of `new_rows`)."""
    Kx, Ky = centred_kernel(name, X, X), centred_kernel(name, Y, Y)
    shifted = [K + ridge * np.linalg.eigvalsh(K)[-1] * np.eye(len(K)) for K in (Kx, Ky)]
    to_beta, to_alpha = linalg.solve(shifted[1], Kx), linalg.solve(shifted[0], Ky)
    values, vectors = np.linalg.eig(to_alpha @ to_beta)
    alpha = vectors[:, np.argsort(-values.real)[:n_components]].real
    u, v = Kx @ alpha, Ky @ to_beta @ alpha
    correlations = np.array([np.corrcoef(a, b)[0, 1] for a, b in zip(u.T, v.T, strict=True)])
    order = np.argsort(-correlations)
    return correlations[order], (centred_kernel(name, new_rows, X) @ alpha / u.std(axis=0))[
        :, order
    ]


def linear_correlations(X, Y):
    """Björck and Golub's method: the cosines of the principal angles."""
    bases = [np.linalg.qr(view - view.mean(axis=0))[0] for view in (X, Y)]
    return np.linalg.svd(bases[0].T @ bases[1], compute_uv=False)


def complete(K, values, known, leak=0):
    """Section 4: A_m = -(L_mm)⁻¹ L_mc A_c."""
    laplacian = np.diag((1 + leak) * K.sum(axis=1)) - K
    return -np.linalg.solve(laplacian[~known][:, ~known], laplacian[~known][:, known] @ values)


def two_views(n_rows, seed, offset=0):
    """Two hidden coordinates, seen through different curves and noise."""
    rng = np.random.default_rng(seed)
    hidden = rng.uniform(-2, 2, (n_rows, 2))
    X = np.column_stack([hidden, hidden.prod(axis=1), rng.normal(size=n_rows)])
    Y = np.column_stack([np.sin(hidden[:, 0]), hidden[:, 1] ** 2, hidden.sum(axis=1)])
    return (view + 0.2 * rng.normal(size=view.shape) + offset for view in (X, Y))
