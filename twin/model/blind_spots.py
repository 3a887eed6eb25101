"""The table of blind spots: what becomes of each field of the kinds that the twin reads.

A field that a struct in this package declares is modelled. Every other field is in one row here,
under the name of its type in the API, and the row covers all that lies below it. A field that is in
neither place is newer than the twin, and so a blind spot. `field=Value` gives the usual value,
which counts as not set. tests/twin/test_blind_spot_table.py holds all this against the API server.
"""

from enum import Enum, auto
from typing import Final, NamedTuple


class Standing(Enum):
    # The readers turn it into a field that a struct declares.
    MODELLED = auto()
    IRRELEVANT = auto()
    # A blind spot that runs do not name: nearly every object has it, or another rule speaks for it.
    UNNAMED = auto()
    # A run that touches an object with this blind spot names both in an assumption.
    BLIND = auto()


class Entry(NamedTuple):
    standing: Standing
    why: str
    usual: str = ""


def _row(standing: Standing, why: str, **types: str) -> list[tuple[str, Entry]]:
    words = ((name, word.partition("=")) for name, text in types.items() for word in text.split())
    return [(f"{name}.{field}", Entry(standing, why, usual)) for name, (field, _, usual) in words]


MODELLED, IRRELEVANT, UNNAMED, BLIND = Standing

# fmt: off
ROWS: Final = (
    *_row(BLIND, "requests are not spread evenly over all endpoints",
        ServiceSpec="externalName sessionAffinity=None"),
    *_row(BLIND, "a mount depends on a server, a driver or what one node holds",
        Volume="azureDisk azureFile cephfs cinder csi fc flexVolume flocker gitRepo glusterfs"
            " hostPath image nfs photonPersistentDisk portworxVolume quobyte scaleIO storageos"
            " vsphereVolume",
        PersistentVolumeSpec="azureFile cephfs fc flexVolume flocker glusterfs iscsi nfs"
            " photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos"),
    *_row(BLIND, "a pod waits for a signer, a file or a profile that its node may lack",
        VolumeProjection="clusterTrustBundle podCertificate",
        EnvVarSource="fileKeyRef",
        AppArmorProfile="localhostProfile",
        SeccompProfile="localhostProfile",
        WindowsSecurityContextOptions="gmsaCredentialSpec gmsaCredentialSpecName"),
    *_row(BLIND, "a volume is filled from another, evicts its pod when full, or goes with its pod",
        PersistentVolumeClaimSpec="dataSource dataSourceRef",
        EmptyDirVolumeSource="sizeLimit",
        StatefulSetSpec="persistentVolumeClaimRetentionPolicy=Retain"),
    *_row(BLIND, "a container is stopped by another signal",
        Lifecycle="stopSignal=SIGTERM"),
    *_row(BLIND, "a Job ends before all its pods have",
        JobSpec="maxFailedIndexes successPolicy"),
    *_row(BLIND, "an autoscaler follows a metric from outside",
        MetricSpec="external object pods"),
    *_row(BLIND, "a launch needs several kinds of machine, or a new kubelet has other limits",
        PoolRequirement="minValues",
        NodeClaimSpec="kubelet"),
    *_row(BLIND, "an update runs other pods, or labels or places its own otherwise, and is doubted",
        RolloutBlueGreen="activeMetadata antiAffinity previewMetadata",
        RolloutCanary="antiAffinity canaryMetadata dynamicStableScale pingPong"
            " replicaProgressThreshold stableMetadata",
        RolloutStep="experiment plugin"),
    *_row(BLIND, "admission is asked elsewhere, or for some API versions only",
        WebhookClientConfig="url",
        MatchResources="matchPolicy=Equivalent",
        MutatingWebhook="matchPolicy=Equivalent",
        ValidatingWebhook="matchPolicy=Equivalent"),

    *_row(UNNAMED, "what a container does with these is for a behavior to state",
        Container="args command workingDir",
        EnvVar="value",
        EnvFromSource="prefix",
        Probe="exec grpc",
        HTTPGetAction="httpHeaders path port scheme",
        TCPSocketAction="port",
        PodSpec="automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks hostAliases",
        SecurityContext="readOnlyRootFilesystem runAsGroup",
        Sysctl="value",
        VolumeMount="mountPropagation readOnly recursiveReadOnly subPath subPathExpr"),
    *_row(UNNAMED, "these set how long a disk takes, which the volume latencies state",
        PodSecurityContext="fsGroup fsGroupChangePolicy seLinuxChangePolicy",
        CSIDriverSpec="fsGroupPolicy seLinuxMount",
        PersistentVolumeSpec="mountOptions",
        StorageClass="mountOptions parameters"),
    *_row(UNNAMED, "a node is taken to have its runtimes, addresses for pods, and registries",
        RuntimeClass="handler",
        NodeSpec="podCIDR podCIDRs",
        NodeStatus="features runtimeHandlers",
        NodeSystemInfo="architecture operatingSystem swap",
        ServiceAccount="automountServiceAccountToken imagePullSecrets"),
    *_row(UNNAMED, "a Service is taken to have its addresses and ports",
        Service="status",
        ServiceSpec="allocateLoadBalancerNodePorts externalIPs healthCheckNodePort ipFamilies"
            " ipFamilyPolicy loadBalancerIP loadBalancerSourceRanges",
        ServicePort="nodePort"),
    *_row(UNNAMED, "a run names each webhook that it takes to admit a pod",
        WebhookClientConfig="caBundle",
        ServiceReference="path",
        MutatingWebhook="admissionReviewVersions reinvocationPolicy",
        ValidatingWebhook="admissionReviewVersions"),
    *_row(UNNAMED, "an update is never aborted or hurried, and requests go to the stable Service",
        RolloutSpec="progressDeadlineAbort rollbackWindow",
        RolloutBlueGreen="abortScaleDownDelaySeconds scaleDownDelayRevisionLimit",
        RolloutCanary="abortScaleDownDelaySeconds scaleDownDelayRevisionLimit",
        RolloutStep="setHeaderRoute setMirrorRoute"),
    *_row(UNNAMED, "a doubt of its own covers it",
        MatchCondition="expression",
        PodResourceClaim="resourceClaimName resourceClaimTemplateName",
        ResourceRequirements="claims"),

    *_row(MODELLED, "its keys, its sleep or its other spelling is kept",
        ConfigMap="binaryData",
        Secret="stringData",
        LifecycleHandler="exec",
        PodSpec="serviceAccount"),

    *_row(IRRELEVANT, "bookkeeping, history and wording",
        ObjectMeta="generateName generation managedFields resourceVersion selfLink",
        ObjectReference="apiVersion fieldPath kind resourceVersion uid",
        OwnerReference="blockOwnerDeletion uid",
        CronJobSpec="failedJobsHistoryLimit successfulJobsHistoryLimit",
        DaemonSetSpec="revisionHistoryLimit",
        DeploymentSpec="revisionHistoryLimit",
        RolloutSpec="analysis revisionHistoryLimit",
        StatefulSetSpec="revisionHistoryLimit",
        JobSpec="manualSelector selector ttlSecondsAfterFinished",
        JobTemplateSpec="metadata",
        Namespace="spec",
        NodeSpec="configSource externalID",
        PersistentVolumeClaim="apiVersion kind status",
        PriorityClass="description",
        ConfigMap="immutable",
        Secret="immutable type",
        ServiceAccount="secrets",
        ServiceSpec="clusterIPs",
        MutatingWebhook="sideEffects",
        ValidatingWebhook="sideEffects",
        Validation="message messageExpression reason",
        ValidatingAdmissionPolicySpec="auditAnnotations"),
    *_row(IRRELEVANT, "it only details a field that is modelled, or is a blind spot, itself",
        MetricTarget="type value",
        NodeClaimSpec="resources",
        NodeClassReference="apiVersion group",
        NamedRuleWithOperations="apiVersions",
        RolloutCanaryScale="matchTrafficWeight",
        RolloutWorkloadRef="apiVersion",
        RuleWithOperations="apiVersions",
        ServiceSpec="sessionAffinityConfig"),
    *_row(IRRELEVANT, "how a container sees itself, the same on every node",
        Container="resizePolicy stdin stdinOnce terminationMessagePath terminationMessagePolicy tty"
            " volumeDevices",
        PodSpec="ephemeralContainers hostname hostnameOverride setHostnameAsFQDN"
            " shareProcessNamespace subdomain",
        PodSecurityContext="runAsGroup supplementalGroups supplementalGroupsPolicy",
        SELinuxOptions="level",
        WindowsSecurityContextOptions="runAsUserName",
        EnvVarSource="fieldRef resourceFieldRef",
        Volume="downwardAPI",
        VolumeProjection="downwardAPI serviceAccountToken",
        ConfigMapVolumeSource="defaultMode",
        ProjectedVolumeSource="defaultMode",
        SecretVolumeSource="defaultMode",
        KeyToPath="mode path"),
    *_row(IRRELEVANT, "which disk it is, and what its driver is told, the same on every node",
        AWSElasticBlockStoreVolumeSource="fsType partition readOnly volumeID",
        AzureDiskVolumeSource="cachingMode diskName diskURI fsType kind readOnly",
        CinderPersistentVolumeSource="fsType readOnly secretRef volumeID",
        CSIPersistentVolumeSource="controllerExpandSecretRef controllerPublishSecretRef fsType"
            " nodeExpandSecretRef nodePublishSecretRef nodeStageSecretRef readOnly"
            " volumeAttributes",
        GCEPersistentDiskVolumeSource="fsType partition pdName readOnly",
        HostPathVolumeSource="path type",
        ISCSIVolumeSource="chapAuthDiscovery chapAuthSession fsType initiatorName iscsiInterface"
            " lun portals secretRef targetPortal",
        LocalVolumeSource="fsType path",
        RBDVolumeSource="fsType keyring secretRef user",
        VsphereVirtualDiskVolumeSource="fsType storagePolicyID storagePolicyName volumePath",
        CSIDriverSpec="nodeAllocatableUpdatePeriodSeconds podInfoOnMount requiresRepublish"
            " tokenRequests volumeLifecycleModes",
        CSINodeDriver="nodeID",
        PersistentVolumeClaimSpec="volumeAttributesClassName",
        PersistentVolumeClaimVolumeSource="readOnly",
        PersistentVolumeSpec="persistentVolumeReclaimPolicy volumeAttributesClassName",
        StorageClass="allowVolumeExpansion reclaimPolicy"),
    *_row(IRRELEVANT, "a status that the twin works out again, or that only informs",
        CronJob="status",
        Deployment="status",
        Namespace="status",
        PodDisruptionBudget="status",
        ResourceQuota="status",
        Rollout="status",
        ValidatingAdmissionPolicy="status",
        DaemonSetStatus="collisionCount conditions desiredNumberScheduled numberMisscheduled"
            " numberReady numberUnavailable observedGeneration",
        ReplicaSetStatus="conditions fullyLabeledReplicas observedGeneration readyReplicas replicas"
            " terminatingReplicas",
        StatefulSetStatus="collisionCount conditions currentReplicas observedGeneration"
            " readyReplicas replicas updatedReplicas",
        JobStatus="active completedIndexes completionTime failedIndexes ready terminating"
            " uncountedTerminatedPods",
        JobCondition="lastProbeTime message",
        HorizontalPodAutoscalerStatus="conditions currentReplicas desiredReplicas lastScaleTime"
            " observedGeneration",
        MetricStatus="external object pods",
        MetricValueStatus="value",
        NodeStatus="addresses config daemonEndpoints phase",
        AttachedVolume="devicePath",
        NodeCondition="message",
        NodeSystemInfo="bootID containerRuntimeVersion kernelVersion kubeProxyVersion machineID"
            " osImage systemUUID",
        PersistentVolumeClaimStatus="accessModes allocatedResourceStatuses allocatedResources"
            " capacity conditions currentVolumeAttributesClassName modifyVolumeStatus",
        PersistentVolumeStatus="lastPhaseTransitionTime message reason",
        PodStatus="ephemeralContainerStatuses extendedResourceClaimStatus hostIP hostIPs message"
            " observedGeneration podIP podIPs qosClass resize resourceClaimStatuses",
        PodCondition="lastProbeTime message observedGeneration",
        ContainerStatus="allocatedResources allocatedResourcesStatus containerID image imageID"
            " resources started stopSignal user volumeMounts",
        ContainerStateTerminated="containerID message signal",
        ContainerStateWaiting="message"),
)
# fmt: on
# By `Type.field`.
TABLE: Final = dict(ROWS)
