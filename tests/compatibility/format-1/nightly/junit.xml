<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="0" errors="0" skipped="0">
  <testsuite name="drain-single-replica" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="drain-single-replica" name="error-rate:default/Service/web">
      <system-out>unchanged: drain-single-replica: default/Deployment/web fails 42.3 % of the requests to Service default/web (423 of 1,000); the limit is 1 %
why: its only pod was evicted from a1 by the drain; the replacement took 21 s to start on b1
fix: run 2 or more replicas on different nodes, under a PodDisruptionBudget with maxUnavailable: 1
id: error-rate:default/Service/web
rerun: twin run single.yaml --snapshot single.json.gz --assume-none pdb --seed 1</system-out>
    </testcase>
    <testcase classname="drain-single-replica" name="dark:default/Deployment/web">
      <system-out>unchanged: drain-single-replica: default/Deployment/web is dark for 21 s
why: its only pod was evicted from a1 by the drain; the replacement took 21 s to start on b1
fix: run 2 or more replicas on different nodes, under a PodDisruptionBudget with maxUnavailable: 1
id: dark:default/Deployment/web
rerun: twin run single.yaml --snapshot single.json.gz --assume-none pdb --seed 1</system-out>
    </testcase>
  </testsuite>
</testsuites>
