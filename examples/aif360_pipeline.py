"""Reweigh, train, post-process and measure, all on AIF360's datasets."""

import pandas as pd
from aif360.algorithms.preprocessing import Reweighing
from aif360.datasets import BinaryLabelDataset
from aif360.metrics import ClassificationMetric
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from fair_odt_adapters.aif360 import RejectOptionPostprocessing
from fair_odt_plugins.datasets import load_adult

adult = load_adult()
frame = pd.get_dummies(adult.drop(columns=["income", "fnlwgt", "sex", "native_country"]))
frame = frame.assign(male=adult["sex"] == "Male", income=adult["income"] == ">50K").astype(float)
dataset = BinaryLabelDataset(df=frame, label_names=["income"], protected_attribute_names=["male"])
train, calibration, test = dataset.split([0.4, 0.7], shuffle=True, seed=0)
groups = {"unprivileged_groups": [{"male": 0}], "privileged_groups": [{"male": 1}]}

train = Reweighing(**groups).fit_transform(train)
scaler = StandardScaler().fit(train.features)
model = LogisticRegression().fit(
    scaler.transform(train.features), train.labels.ravel(), sample_weight=train.instance_weights
)


def scored(true):
    """A copy of the dataset with the model's scores and decisions."""
    predicted = true.copy(deepcopy=True)
    predicted.scores = model.predict_proba(scaler.transform(true.features))[:, 1:]
    predicted.labels = (predicted.scores > 0.5).astype(float)
    return predicted


fair = RejectOptionPostprocessing(**groups, tol=0.02).fit(calibration, scored(calibration))
print(fair.rule_)
for name, predicted in (
    ("Reweighed", scored(test)),
    ("And post-processed", fair.predict(scored(test))),
):
    metric = ClassificationMetric(test, predicted, **groups)
    parity = metric.statistical_parity_difference()
    print(f"{name}: accuracy {metric.accuracy():.3f}, parity difference {parity:.3f}")
