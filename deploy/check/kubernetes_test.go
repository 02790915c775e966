package check

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	autoscaling "k8s.io/api/autoscaling/v2"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func TestManifests(t *testing.T) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(apps.AddToScheme, autoscaling.AddToScheme, core.AddToScheme, policy.AddToScheme)
	must(t, groups.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	if _, _, err := decoder.Decode([]byte("apiVersion: v1\nkind: Service\nspek: {}"), nil, nil); err == nil {
		t.Fatal("an unknown field passes")
	}
	files, err := filepath.Glob("../kubernetes/*.yaml")
	must(t, err)
	var config string
	var pods []core.PodSpec
	for _, file := range append(files, "../kubernetes/autoscaling/worker.yaml") {
		text, err := os.ReadFile(file)
		must(t, err)
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			object, _, err := decoder.Decode([]byte(document), nil, nil)
			if err != nil {
				t.Fatalf("%s: %v", file, err)
			}
			switch object := object.(type) {
			case *core.ConfigMap:
				config = object.Data["weir.yaml"]
			case *apps.Deployment:
				pods = append(pods, object.Spec.Template.Spec)
			}
		}
	}
	if len(pods) != 2 {
		t.Fatalf("%d Deployments, want 2", len(pods))
	}
	for _, pod := range pods {
		c := pod.Containers[0]
		if float64(*pod.TerminationGracePeriodSeconds) <= drainOf(t, config).Seconds() {
			t.Errorf("%s is killed before it has drained", c.Name)
		}
		if c.LivenessProbe.HTTPGet.Path != "/healthz" || c.ReadinessProbe.HTTPGet.Path != "/readyz" {
			t.Errorf("%s has the wrong probes", c.Name)
		}
		if !*pod.SecurityContext.RunAsNonRoot || *c.SecurityContext.AllowPrivilegeEscalation {
			t.Errorf("%s can be root", c.Name)
		}
	}
}
