# SHIM
from earmark.runs.training_plan import TrainingInputs as Request  # noqa
from earmark.runs.training_plan import TrainingPlan as Syllabus  # noqa
from earmark.runs.training_plan import plan_training as syllabus  # noqa
from earmark.runs.training_plan import validate as vet  # noqa
