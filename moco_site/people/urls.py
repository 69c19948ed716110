from django.contrib.auth.views import LogoutView
from django.urls import path

from moco_site.people import views

urlpatterns = [
    path("login/", views.SignIn.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("setup/<str:token>/", views.first_admin, name="first-admin"),
    path("password/<uidb64>/<token>/", views.ChoosePassword.as_view(), name="password-choose"),
    path("account/", views.account, name="account"),
    path("account/tokens/<int:token_id>/revoke/", views.revoke_token, name="token-revoke"),
    path("people/", views.people_list, name="people"),
    path("people/<int:user_id>/", views.person_detail, name="person"),
    path("people/<int:user_id>/reset/", views.password_reset, name="password-reset"),
]
