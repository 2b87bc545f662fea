# SHIM
from earmark.curation.audit_plan import AuditPlan as Inquiry  # noqa
from earmark.curation.audit_plan import plan_audit as inquiry  # noqa
from earmark.curation.audit_plan import validate as vet  # noqa
